/* The dynamic loader crashes on a damaged file and runs any library's constructors, so a policy's
 * bytes are examined before it sees them. This finds accidents, not attacks. */
#ifndef LIB_RELOAD_ELF_CHECK_H
#define LIB_RELOAD_ELF_CHECK_H

#include <tidegate/base.h>

/* Succeeds for a whole shared object that defines `symbol`. `bytes` is aligned as by malloc. */
int elf_check(const char *bytes, size_t length, const char *symbol, struct tidegate_error *);

#endif
