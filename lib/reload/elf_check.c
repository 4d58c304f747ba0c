#include "reload/elf_check.h"

#include "util/error.h"

#include <link.h>
#include <stdalign.h>
#include <string.h>
#include <sys/param.h>

#define refuse(error, ...) error_set((error), TIDEGATE_BAD_CONFIG, __VA_ARGS__)

typedef ElfW(Ehdr) elf_header;
typedef ElfW(Phdr) elf_segment;
typedef ElfW(Shdr) elf_section;
typedef ElfW(Dyn) elf_dynamic;
typedef ElfW(Sym) elf_symbol;

enum {
    SECTOR = 512,
    TELLING_ZEROS = 32,
    SPARE_DYNAMIC_ENTRIES = 6, /* the most that linkers leave blank */
};

/* The linker defines it. dlopen reports a file for another processor as missing. */
extern const elf_header own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

struct image {
    const char *bytes;
    size_t length;
    const elf_header *header;
    const elf_section *sections;
};

static bool within(const struct image *image, uint64_t offset, uint64_t length)
{
    return offset <= image->length && length <= image->length - offset;
}

/* Returns NULL if the table is not wholly in the file. */
static const void *table_at(const struct image *image, uint64_t offset, uint64_t length)
{
    return within(image, offset, length) && offset % alignof(elf_section) == 0
               ? image->bytes + offset
               : NULL;
}

static bool all_zero(const char *bytes, size_t length)
{
    return !length || (!*bytes && !memcmp(bytes, bytes + 1, length - 1));
}

static int refuse_truncated(const struct image *image, struct tidegate_error *error)
{
    return refuse(error, "it is truncated at %zu bytes (half copied?)", image->length);
}

static int refuse_zeros(struct tidegate_error *error)
{
    return refuse(error, "it is damaged or zero-filled (half copied?)");
}

static int check_header(struct image *image, struct tidegate_error *error)
{
    if (image->length && !image->bytes[MIN(image->length, SELFMAG) - 1] &&
        !strncmp(image->bytes, ELFMAG, strlen(image->bytes)))
        return refuse_zeros(error);
    if (memcmp(image->bytes, ELFMAG, MIN(image->length, SELFMAG)) != 0)
        return refuse(error, "it is not a shared library (no ELF header)");
    image->header = table_at(image, 0, sizeof(elf_header));
    if (!image->header)
        return refuse_truncated(image, error);

    const elf_header *header = image->header;
    if (!header->e_version)
        return refuse_zeros(error);
    if (header->e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS] ||
        header->e_ident[EI_DATA] != own_header.e_ident[EI_DATA] ||
        header->e_machine != own_header.e_machine)
        return refuse(error, "it was built for another architecture");
    if (header->e_type != ET_DYN)
        return refuse(error, "it is not a shared library");
    if (header->e_phentsize != sizeof(elf_segment) || header->e_shentsize != sizeof(elf_section) ||
        header->e_shstrndx >= header->e_shnum)
        return refuse(error, "it has no section headers: it is zero-filled, or stripped of them");
    return TIDEGATE_OK;
}

static int check_segments(const struct image *image, struct tidegate_error *error)
{
    size_t count = image->header->e_phnum;
    const elf_segment *segments = table_at(image, image->header->e_phoff, count * sizeof *segments);

    if (!segments)
        return refuse_truncated(image, error);
    for (size_t index = 0; index < count; index++)
        if (!within(image, segments[index].p_offset, segments[index].p_filesz))
            return refuse_truncated(image, error);
    return TIDEGATE_OK;
}

/* How far a sector of zeros must reach into a section to be a hole. 0 where zeros may be data. */
static uint64_t telling_zeros(const elf_section *section)
{
    if (section->sh_type == SHT_DYNAMIC)
        return (SPARE_DYNAMIC_ENTRIES + 1) * sizeof(elf_dynamic);
    if (section->sh_type == SHT_RELA)
        return 2 * sizeof(ElfW(Addr));
    bool never_blank = (section->sh_flags & SHF_EXECINSTR) || section->sh_type == SHT_DYNSYM ||
                       section->sh_type == SHT_STRTAB;
    return never_blank ? MIN(TELLING_ZEROS, section->sh_size) : 0;
}

/* A copy that is written out of order leaves holes. In constant data, only a digest finds one. */
static bool has_hole(const struct image *image, const elf_section *section)
{
    uint64_t start = section->sh_offset;
    uint64_t end = start + section->sh_size;
    uint64_t telling = telling_zeros(section);

    for (uint64_t at = start / SECTOR * SECTOR; telling && at < end; at += SECTOR)
        if (MIN(end, at + SECTOR) - MAX(start, at) >= telling && within(image, at, SECTOR) &&
            all_zero(image->bytes + at, SECTOR))
            return true;
    return false;
}

static bool points_to(const struct image *image, const elf_section *dynamic, uint64_t address)
{
    const elf_dynamic *entries = table_at(image, dynamic->sh_offset, dynamic->sh_size);
    size_t count = entries ? dynamic->sh_size / sizeof *entries : 0;

    for (size_t index = 0; index < count && entries[index].d_tag != DT_NULL; index++)
        if (entries[index].d_un.d_ptr == address)
            return true;
    return false;
}

/* Zeros end the dynamic section, so a small hole in it shows only as tables that it omits. */
static bool is_cut_short(const struct image *image, const elf_section *dynamic)
{
    for (size_t index = 0; index < image->header->e_shnum; index++) {
        const elf_section *table = &image->sections[index];

        if ((table->sh_type == SHT_DYNSYM || table->sh_type == SHT_GNU_versym) &&
            !points_to(image, dynamic, table->sh_addr))
            return true;
    }
    return false;
}

/* The section headers come last, so they are what a zero-filled tail loses first. */
static int check_sections(struct image *image, struct tidegate_error *error)
{
    size_t count = image->header->e_shnum;

    image->sections = table_at(image, image->header->e_shoff, count * sizeof(elf_section));
    if (!image->sections)
        return refuse_truncated(image, error);
    for (size_t index = 1; index < count; index++) {
        const elf_section *section = &image->sections[index];

        if (section->sh_type == SHT_NOBITS)
            continue;
        if (!within(image, section->sh_offset, section->sh_size))
            return refuse_truncated(image, error);
        if (section->sh_type == SHT_NULL || !section->sh_offset || has_hole(image, section))
            return refuse_zeros(error);
        if (section->sh_type == SHT_DYNAMIC && is_cut_short(image, section))
            return refuse_zeros(error);
    }
    const elf_section *names = &image->sections[image->header->e_shstrndx];
    return names->sh_type == SHT_STRTAB && names->sh_size ? TIDEGATE_OK : refuse_zeros(error);
}

static bool table_defines(const struct image *image, const elf_section *table, const char *symbol)
{
    const elf_symbol *symbols = table_at(image, table->sh_offset, table->sh_size);
    size_t length = strlen(symbol) + 1;

    if (!symbols || table->sh_link >= image->header->e_shnum)
        return false;
    uint64_t names = image->sections[table->sh_link].sh_offset;
    for (size_t index = 0; index < table->sh_size / sizeof *symbols; index++) {
        uint64_t name = names + symbols[index].st_name;
        if (symbols[index].st_shndx != SHN_UNDEF && within(image, name, length) &&
            !memcmp(image->bytes + name, symbol, length))
            return true;
    }
    return false;
}

int elf_check(const char *bytes, size_t length, const char *symbol, struct tidegate_error *error)
{
    struct image image = {.bytes = bytes, .length = length};

    if (check_header(&image, error) || check_segments(&image, error) ||
        check_sections(&image, error))
        return TIDEGATE_BAD_CONFIG;
    for (size_t index = 0; index < image.header->e_shnum; index++)
        if (image.sections[index].sh_type == SHT_DYNSYM &&
            table_defines(&image, &image.sections[index], symbol))
            return TIDEGATE_OK;
    return refuse(error, "it is not a tidegate policy: it does not export %s", symbol);
}
