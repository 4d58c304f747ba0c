/* A file or stdin, in UTF-8 or in UTF-16 with a BOM, a line at a time, in bounded memory. */
#ifndef CLI_INPUT_LINES_H
#define CLI_INPUT_LINES_H

#include <stdio.h>
#include <tidegate/base.h>

enum {
    INPUT_LINE_MAX = 1 << 20
};

struct lines {
    const char *name; /* for messages */
    FILE *source;
    FILE *file; /* the source, or its text as UTF-8 */
    size_t length_max;
    struct tidegate_error *error; /* its code is the sticky fault */
    size_t number;                /* of the line in hand, from 1 */
    char *text;                   /* with no BOM; LF, CRLF or CR, or none at all, becomes LF */
    size_t length;
    bool is_held; /* set it to get the line in hand once more */
};

/* "-" is stdin. Close it even if this fails. */
bool lines_open(struct lines *, const char *path, size_t length_max, struct tidegate_error *);
void lines_close(struct lines *);

/* False at the end, or on a fault. */
bool lines_next(struct lines *);
/* The same, past any blank lines. */
bool lines_next_filled(struct lines *);

bool lines_is_blank(const struct lines *);

/* Sets the fault, after NAME:LINE:, unless there is one. Returns false. */
bool lines_fault(struct lines *, size_t line, const char *format, ...) TIDEGATE_PRINTF(3, 4);

#endif
