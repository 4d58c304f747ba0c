/* Reading a short file that a person or a script wrote. */
#ifndef CLI_INPUT_SMALL_FILE_H
#define CLI_INPUT_SMALL_FILE_H

#include <sys/stat.h>
#include <tidegate/base.h>

enum {
    SMALL_FILE_MAX = 4096
};

struct small_file {
    struct stat status;
    bool is_virtual; /* in /proc, /sys or the like, where times mean nothing */
    char text[SMALL_FILE_MAX + 2];
};

/* Refuses anything but a regular file of text. */
bool small_file_read(const char *path, struct small_file *, struct tidegate_error *);

/* Whether the open file is the kernel's rather than a disk's. */
bool file_is_virtual(int descriptor);

/* Drops a byte order mark and the white space at both ends, in place. */
char *trimmed(char *text);

enum {
    TOKEN_MIN = 16,
    TOKEN_MAX = 256,
};

struct token {
    char text[TOKEN_MAX + 1];
};

/* How many characters at the start could be part of a token. */
size_t token_length(const char *text);

/* Refuses a token that is short, or that other users can read or replace. */
bool token_read(const char *path, struct token *, struct tidegate_error *);

#endif
