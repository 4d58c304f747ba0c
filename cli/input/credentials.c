#include "input/credentials.h"

#include "util/error.h"
#include "util/text.h"

#include <string.h>

enum {
    PEM_LINE_MAX = 256
};

bool password_read(const char *path, struct password *password, struct tidegate_error *error)
{
    struct small_file file;

    if (!small_file_read(path, &file, error))
        return false;
    const char *text = trimmed(file.text);
    size_t length = strlen(text);
    if (!length || strpbrk(text, "\r\n") || !text_is_valid(text, length))
        return error_false(error, "%s must hold only the password, as one line of UTF-8", path);
    password->is_public = file.status.st_mode & (S_IROTH | S_IWOTH);
    memcpy(password->text, text, length + 1);
    return true;
}

bool pem_file_check(const char *path, const char *label, struct tidegate_error *error)
{
    struct stat status;
    char line[PEM_LINE_MAX];
    bool is_found = false;
    bool is_encrypted = false;

    if (!stat(path, &status) && !S_ISREG(status.st_mode))
        return error_false(error, "%s is not a regular file", path);
    FILE *file = fopen(path, "re");
    if (!file)
        return error_false(error, "cannot open %s: %m", path);
    while (!is_found && fgets(line, sizeof line, file)) {
        const char *found = strstr(line, "-----BEGIN ") ? strstr(line, label) : NULL;

        is_found = found && found[strlen(label)] == '-';
    }
    /* PKCS #8 says so in the label, and the older format on the next line. */
    if (is_found)
        is_encrypted = strstr(line, "ENCRYPTED") ||
                       (fgets(line, sizeof line, file) && strstr(line, ",ENCRYPTED"));
    fclose(file);
    if (is_encrypted)
        return error_false(error, "%s needs a passphrase; remove that with `openssl pkey`", path);
    return is_found || error_false(error, "%s holds no %s in PEM", path, label);
}
