/* Checking the text that a host passes on from its users. */
#ifndef LIB_UTIL_GIVEN_TEXT_H
#define LIB_UTIL_GIVEN_TEXT_H

#include <tidegate/base.h>

/* UTF-8 of at most `most` bytes. `what` names it in the message. */
int given_text_check(const char *text, const char *what, size_t most, struct tidegate_error *);

/* The same for what must be there, and not be empty. */
int given_name_check(const char *name, const char *what, size_t most, struct tidegate_error *);

#endif
