/* Refusing a request from inside a hook. */
#ifndef PLUGIN_REFUSAL_H
#define PLUGIN_REFUSAL_H

#include <stdio.h>
#include <tidegate/base.h>

#define refuse_with(refusal, result, ...)                                                          \
    (snprintf((refusal)->message, sizeof(refusal)->message, __VA_ARGS__), (result))

#endif
