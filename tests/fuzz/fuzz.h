/* What the fuzz targets share. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <tidegate/host.h>

#define CONFIG_NAME "fuzz.conf"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Aborts with `evidence`, so that libFuzzer keeps the input. */
#define require(condition, evidence) ((condition) ? (void)0 : broken(#condition, (evidence)))
_Noreturn void broken(const char *condition, const char *evidence);

/* Requires one printable line of UTF-8. */
void require_message(const char *message);

/* The file is what `stand_ins.config` holds. Files that the library makes go in the working
 * folder, which `./run fuzz` makes for the purpose. Never returns NULL. */
struct tidegate *open_library(struct tidegate_options, struct tidegate_error *);

#endif
