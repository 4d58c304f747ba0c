#include "policy/elf_check.h"

#include "error.h"

#include <link.h>
#include <stdalign.h>
#include <string.h>
#include <sys/param.h>

#define refuse(error, ...) error_set((error), TIDEGATE_BAD_CONFIG, __VA_ARGS__)

typedef ElfW(Ehdr) elf_header;
typedef ElfW(Phdr) elf_segment;
typedef ElfW(Shdr) elf_section;
typedef ElfW(Sym) elf_symbol;

enum {
    SECTOR = 512,
    TELLING_ZEROS = 32,
    NATIVE_CLASS = sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32,
    NATIVE_ORDER = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ELFDATA2LSB : ELFDATA2MSB,
};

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
    if (image->length && all_zero(image->bytes, MIN(image->length, SELFMAG)))
        return refuse_zeros(error);
    if (memcmp(image->bytes, ELFMAG, MIN(image->length, SELFMAG)) != 0)
        return refuse(error, "it is not a shared library (no ELF header)");
    image->header = table_at(image, 0, sizeof(elf_header));
    if (!image->header)
        return refuse_truncated(image, error);

    const elf_header *header = image->header;
    if (!header->e_version)
        return refuse_zeros(error);
    if (header->e_ident[EI_CLASS] != NATIVE_CLASS || header->e_ident[EI_DATA] != NATIVE_ORDER)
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

/* A copy that is written out of order leaves holes. No sector of zeros reaches far into code or
 * the loader's tables; of the dynamic section, which ends in zeros, only the start tells. */
static bool has_hole(const struct image *image, const elf_section *section)
{
    uint64_t start = section->sh_offset;
    uint64_t end = start + section->sh_size;

    if (section->sh_type == SHT_DYNAMIC)
        return all_zero(image->bytes + start, MIN(section->sh_size, TELLING_ZEROS));
    if (!(section->sh_flags & SHF_EXECINSTR) && section->sh_type != SHT_RELA &&
        section->sh_type != SHT_STRTAB)
        return false;
    for (uint64_t at = start / SECTOR * SECTOR; at < end; at += SECTOR)
        if (MIN(end, at + SECTOR) - MAX(start, at) >= TELLING_ZEROS && within(image, at, SECTOR) &&
            all_zero(image->bytes + at, SECTOR))
            return true;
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
