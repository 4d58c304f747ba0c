#include "support/test.h"

#include "util/arena.h"
#include "util/text.h"

#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    OPEN_FOLDERS_MAX = 16
};

static struct arena strings;
static char *folder;

void fail_test(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    fail();
    abort();
}

int set_up_test(void **state)
{
    const char *parent = getenv("TMPDIR");

    (void)state;
    umask(S_IWGRP | S_IWOTH);
    host_reset();
    puppet_reset();
    random_seed(1);
    if (asprintf(&folder, "%s/tidegate-test-XXXXXX", parent && *parent ? parent : "/tmp") < 0)
        return -1;
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int tear_down_test(void **state)
{
    (void)state;
    stop();
    arena_free(&strings);
    bool failed = chdir("/") || nftw(folder, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS);
    free(folder);
    return failed ? -1 : 0;
}

const char *keep(char *allocated)
{
    const char *kept = allocated ? arena_copy(&strings, allocated) : NULL;

    free(allocated);
    if (!kept)
        fail_test("expected a string, and got NULL");
    return kept;
}

const char *text(const char *format, ...)
{
    char *made = NULL;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&made, format, arguments);
    va_end(arguments);
    return keep(length < 0 ? NULL : made);
}

const char *numbered(const char *before, const char *after, size_t count)
{
    struct text_stream stream;

    assert_true(text_stream_open(&stream));
    for (size_t index = 0; index < count; index++)
        fprintf(stream.file, "%s%zu%s", before, index, after);
    return keep(text_stream_finish(&stream));
}

const char *repeated(const char *piece, size_t count)
{
    size_t length = strlen(piece);
    char *whole = calloc(length * count + 1, 1);

    for (size_t at = 0; whole && at < length * count; at++)
        whole[at] = piece[at % length];
    return keep(whole);
}

void expect_text(const char *whole, const char *part)
{
    if (!strstr(whole, part))
        fail_test("expected \"%s\" in: %.800s", part, whole);
}

void expect_no_text(const char *whole, const char *part)
{
    if (strstr(whole, part))
        fail_test("did not expect \"%s\" in: %.800s", part, whole);
}
