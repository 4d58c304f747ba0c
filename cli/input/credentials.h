/* The files that a client proves itself with. No message quotes what they hold. */
#ifndef CLI_INPUT_CREDENTIALS_H
#define CLI_INPUT_CREDENTIALS_H

#include "input/small_file.h"

struct password {
    bool is_public; /* every user may read or replace the file */
    char text[SMALL_FILE_MAX + 1];
};

/* The file's one line, without the white space around it. */
bool password_read(const char *path, struct password *, struct tidegate_error *);

/* Whether the file has an unencrypted PEM block whose label ends in `label`. */
bool pem_file_check(const char *path, const char *label, struct tidegate_error *);

#endif
