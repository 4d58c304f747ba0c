#include "input/small_file.h"

#include "util/error.h"
#include "util/text.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>
#include <unistd.h>

bool file_is_virtual(int descriptor)
{
    struct statfs system;

    /* These two hold ordinary files, and may have no size either. */
    return fstatfs(descriptor, &system) == 0 && system.f_blocks == 0 &&
           system.f_type != TMPFS_MAGIC && system.f_type != RAMFS_MAGIC;
}

static bool read_open(int descriptor, const char *path, struct small_file *file,
                      struct tidegate_error *error)
{
    size_t length = 0;

    if (fstat(descriptor, &file->status) || !S_ISREG(file->status.st_mode))
        return error_false(error, "%s is not a regular file", path);
    file->is_virtual = file_is_virtual(descriptor);
    for (ssize_t got = 1; got > 0 && length <= SMALL_FILE_MAX; length += (size_t)got) {
        got = read(descriptor, file->text + length, SMALL_FILE_MAX + 1 - length);
        if (got < 0)
            return error_false(error, "cannot read %s: %m", path);
    }
    file->text[length] = '\0';
    if (length > SMALL_FILE_MAX)
        return error_false(error, "%s is longer than %d bytes", path, SMALL_FILE_MAX);
    if (strlen(file->text) != length)
        return error_false(error, "%s holds a NUL byte: it is damaged, or saved as UTF-16", path);
    return true;
}

bool small_file_read(const char *path, struct small_file *file, struct tidegate_error *error)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    if (descriptor < 0)
        return error_false(error, "cannot open %s: %m", path);
    bool whole = read_open(descriptor, path, file, error);
    close(descriptor);
    return whole;
}

char *trimmed(char *text)
{
    static const char space[] = " \t\r\n";

    text += text_bom_length(text, strlen(text));
    text += strspn(text, space);
    for (char *end = text + strlen(text); end > text && strchr(space, end[-1]);)
        *--end = '\0';
    return text;
}

size_t token_length(const char *text)
{
    size_t length = 0;

    while (text[length] > ' ' && text[length] <= '~')
        length++;
    return length;
}

bool token_read(const char *path, struct token *token, struct tidegate_error *error)
{
    struct small_file file;

    if (!small_file_read(path, &file, error))
        return false;
    if (file.status.st_mode & (S_IROTH | S_IWOTH))
        return error_false(error, "%s is open to every user (chmod o-rw)", path);

    const char *text = trimmed(file.text);
    size_t length = token_length(text);
    if (text[length] || length < TOKEN_MIN || length > TOKEN_MAX)
        return error_false(error,
                           "%s must hold one token of %d to %d ASCII characters with no spaces",
                           path, TOKEN_MIN, TOKEN_MAX);
    *token = (struct token){{0}};
    memcpy(token->text, text, length);
    return true;
}
