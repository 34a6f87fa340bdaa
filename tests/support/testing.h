/* What every C test includes. */
#pragma once

/* cmocka.h needs these first. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "run/run.h"

/* A path in a folder that is deleted when the test program ends. Not to be freed. */
const char *testing_path(const char *name);

/* A new, empty run in that folder. */
struct run *testing_run(void);

/* A file of the build tree, such as "tests/kernels.cubin". Not to be freed. */
const char *testing_built(const char *relative);

#define assert_contains(text, part)                          \
    do {                                                     \
        if (!strstr(text, part))                             \
            fail_msg("\"%s\" is not in \"%s\"", part, text); \
    } while (0)
