/* Reading a request's fields. The first fault sticks, so a handler reads every field and then
 * checks once, with fields_end. A null field is an absent one. */
#ifndef LIB_REQUESTS_FIELDS_H
#define LIB_REQUESTS_FIELDS_H

#include "requests/json_tree.h"

#include <tidegate/monitor.h>

enum {
    FIELDS_MAX = 20
};

enum presence {
    OPTIONAL,
    REQUIRED,
};

struct fields {
    const struct json *object;
    struct tidegate_error *error; /* its code is the sticky fault */
    size_t found;
    size_t asked_count;
    const char *asked[FIELDS_MAX];
};

/* Faults unless `object` is one. `what` names it in the message. */
void fields_begin(struct fields *, const struct json *object, const char *what,
                  struct tidegate_error *);

/* Faults on a field that was never asked for. Returns the first fault's code. */
int fields_end(struct fields *);

/* Sets the fault, unless there is one. */
void fields_fault(struct tidegate_error *, const char *format, ...) TIDEGATE_PRINTF(2, 3);

/* These return NULL, false or `absent` for a field that is absent or at fault. */
const struct json *field_any(struct fields *, const char *name, enum presence);
const struct json *field(struct fields *, const char *name, enum json_type, enum presence);
const char *field_text(struct fields *, const char *name, enum presence);
bool field_flag(struct fields *, const char *name);
/* A whole number that is not negative. */
int64_t field_count(struct fields *, const char *name, enum presence, int64_t absent);
struct tidegate_reading field_reading(struct fields *, const char *name);
/* A required word, in any letter case. `name_of` gives NULL past the last value. */
uint32_t field_choice(struct fields *, const char *name, const char *(*name_of)(uint32_t));

/* The same for a value in hand, which may be NULL. */
struct tidegate_reading json_to_reading(const struct json *, const char *what,
                                        struct tidegate_error *);
int64_t json_to_integer(const struct json *, const char *what, int64_t absent,
                        struct tidegate_error *);

#endif
