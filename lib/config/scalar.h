/* Reading one scalar by its declaration. */
#ifndef LIB_CONFIG_SCALAR_H
#define LIB_CONFIG_SCALAR_H

#include "config/document.h"

#include <tidegate/settings.h>

/* Checks type and range. Text in `value` points into `node`. A message has no location yet. */
int scalar_read(const struct tidegate_setting *, const struct node *, struct tidegate_value *,
                struct tidegate_error *);

/* Reads a default or a bound from a declaration. It is not checked against the range. */
int scalar_read_declared(const struct tidegate_setting *, const char *text, struct tidegate_value *,
                         struct tidegate_error *);

/* `typed` is how a message spells the value. */
int scalar_check_range(const struct tidegate_setting *, const struct tidegate_value *,
                       const char *typed, struct tidegate_error *);

/* Says that `node` is not what `setting` takes. */
int scalar_refuse_type(const struct tidegate_setting *, const struct node *,
                       struct tidegate_error *);

#endif
