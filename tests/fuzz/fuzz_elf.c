/* An input is a policy's file. It is only examined, never loaded. */
#include "fuzz.h"
#include "reload/elf_check.h"

#include <link.h>

static const char symbol[] = "tidegate_policy";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    struct tidegate_error error;

    if (elf_check(bytes, size, symbol, &error)) {
        require_message(error.message);
        return 0;
    }
    const ElfW(Ehdr) *header = (const void *)data;
    size_t end = header->e_shoff + header->e_shnum * sizeof(ElfW(Shdr));
    require(end <= size, "its section headers are not all there");
    require(elf_check(bytes, end - 1, symbol, &error), "a truncated copy was accepted");
    return 0;
}
