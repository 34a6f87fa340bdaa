/* The Compute Sanitizer API, found at run time like the rest: see gpu/collect/api.h. */
#pragma once

#include <sanitizer_callbacks.h>

#include "gpu/collect/collector.h"

#define SANITIZER_FUNCTIONS(X)        \
    X(sanitizerAddPatches)            \
    X(sanitizerEnableCallback)        \
    X(sanitizerGetFunctionPcAndSize)  \
    X(sanitizerGetResultString)       \
    X(sanitizerPatchInstructions)     \
    X(sanitizerPatchModule)           \
    X(sanitizerSetLaunchCallbackData) \
    X(sanitizerSubscribe)             \
    X(sanitizerUnpatchModule)

extern struct sanitizer_api {
    SANITIZER_FUNCTIONS(API_POINTER)
} sanitizer;

#define SANITIZER_OK(function, ...) library_check(sanitizer.function(__VA_ARGS__), #function)

bool library_load(void);
bool library_check(SanitizerResult result, const char *function);
