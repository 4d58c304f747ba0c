#include "support/test.h"

#include <sys/stat.h>

static FILE *open_file(const char *path, const char *mode)
{
    FILE *file = fopen(path, mode);

    if (!file)
        fail_test("cannot open %s: %m", path);
    return file;
}

static void put(const char *path, const char *mode, const void *data, size_t length)
{
    FILE *file = open_file(path, mode);

    assert_int_equal(fwrite(data, 1, length, file), length);
    assert_int_equal(fclose(file), 0);
}

void write_bytes(const char *path, const void *data, size_t length)
{
    put(path, "we", data, length);
}

void write_file(const char *path, const char *content)
{
    put(path, "we", content, strlen(content));
}

void append_file(const char *path, const char *content)
{
    put(path, "ae", content, strlen(content));
}

struct bytes read_bytes(const char *path)
{
    FILE *file = open_file(path, "re");
    struct stat status;

    assert_int_equal(fstat(fileno(file), &status), 0);
    struct bytes bytes = {calloc((size_t)status.st_size + 1, 1), (size_t)status.st_size};
    assert_non_null(bytes.data);
    assert_int_equal(fread(bytes.data, 1, bytes.length, file), bytes.length);
    assert_int_equal(fclose(file), 0);
    return bytes;
}

const char *forged_policy_path(const char *forged)
{
    return text("%s/%s.so", FORGED_POLICY_DIR, forged);
}

void install_policy(const char *forged, const char *path)
{
    struct bytes policy = read_bytes(forged_policy_path(forged));

    write_bytes(path, policy.data, policy.length);
    free(policy.data);
}
