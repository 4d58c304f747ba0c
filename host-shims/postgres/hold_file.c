/* The file is a header and then the holds, in the machine's byte order as the server's own are. */
#include "hold_file.h"

#include <port/pg_crc32c.h>
#include <storage/fd.h>

#define NEW_FILE HOLD_FILE ".tmp"

enum {
    MAGIC = 0x54474844,
    VERSION = 1,
};

StaticAssertDecl(sizeof(struct hold) == 280, "a new layout of struct hold needs a new VERSION");

struct header {
    uint32 magic;
    uint32 version;
    uint32 count;
    pg_crc32c checksum; /* of the holds */
};

static pg_crc32c checksum_of(const List *holds)
{
    pg_crc32c checksum = 0;

    INIT_CRC32C(checksum);
    for (int index = 0; index < list_length(holds); index++)
        COMP_CRC32C(checksum, list_nth(holds, index), sizeof(struct hold));
    FIN_CRC32C(checksum);
    return checksum;
}

static const char *read_holds(FILE *file, List **holds)
{
    struct header header;
    struct hold hold;

    if (fread(&header, sizeof header, 1, file) != 1)
        return "it is cut short";
    if (header.magic != MAGIC)
        return "it is not a file of holds";
    if (header.version != VERSION)
        return psprintf("it has version %u, and this build reads %d", header.version, VERSION);
    while (fread(&hold, sizeof hold, 1, file) == 1)
        *holds = lappend(*holds, memcpy(palloc(sizeof hold), &hold, sizeof hold));
    if ((uint32)list_length(*holds) < header.count)
        return "it is cut short";
    return header.checksum == checksum_of(*holds) ? NULL : "its checksum is wrong";
}

const char *hold_file_read(List **holds)
{
    FILE *file = AllocateFile(HOLD_FILE, PG_BINARY_R);
    List *found = NIL;

    if (!file)
        return errno == ENOENT ? NULL : psprintf("%m");
    const char *fault = read_holds(file, &found);
    if (ferror(file))
        fault = psprintf("%m");
    FreeFile(file);
    if (fault)
        list_free_deep(found);
    else
        *holds = found;
    return fault;
}

/* The server's durable_rename will not do, since it fails if it cannot open the old file. */
bool hold_file_write(const List *holds)
{
    const struct header header = {MAGIC, VERSION, list_length(holds), checksum_of(holds)};
    FILE *file = AllocateFile(NEW_FILE, PG_BINARY_W);

    if (!file)
        return false;
    bool is_whole = fwrite(&header, sizeof header, 1, file) == 1;
    for (int index = 0; index < list_length(holds); index++)
        is_whole &= fwrite(list_nth(holds, index), sizeof(struct hold), 1, file) == 1;
    return !FreeFile(file) && is_whole && !fsync_fname_ext(NEW_FILE, false, false, DEBUG1) &&
           !rename(NEW_FILE, HOLD_FILE) && !fsync_fname_ext(".", true, false, DEBUG1);
}
