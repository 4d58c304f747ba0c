/* The one header that a test includes. Each test runs in an empty temporary folder of its own,
 * which is the working directory. A helper that cannot do its job fails the test, so helpers
 * are for the main thread unless they say otherwise. */
#ifndef SUPPORT_TEST_H
#define SUPPORT_TEST_H

#include "support/controls.h"
#include "support/files.h"
#include "support/host.h"
#include "support/metrics.h"
#include "support/puppet.h"
#include "support/random.h"
#include "support/resources.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* It needs the headers above. */
#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
#define RUN_TEST(name) cmocka_unit_test_setup_teardown(name, set_up_test, tear_down_test)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Fails the test. Unlike cmocka's own, static analysis knows that it does not return. */
_Noreturn void fail_test(const char *format, ...) TIDEGATE_PRINTF(1, 2);

int set_up_test(void **state);
int tear_down_test(void **state);

/* These strings live until the test ends. */
const char *text(const char *format, ...) TIDEGATE_PRINTF(1, 2);
const char *keep(char *allocated);
/* `count` pieces: each is `before`, its number from 0 and `after`. */
const char *numbered(const char *before, const char *after, size_t count);
const char *repeated(const char *piece, size_t count);

void expect_text(const char *whole, const char *part);
void expect_no_text(const char *whole, const char *part);

#endif
