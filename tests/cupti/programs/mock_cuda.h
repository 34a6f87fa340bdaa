/* A stand-in for the CUDA driver and CUPTI, for the failures and filters that need no GPU to be checked. */
#pragma once

#include <cupti.h>

/* Loads the injected library as cuInit does, and creates a context. */
void mock_start(void);

/* Raises the callbacks of one driver call. A launch, which has a kernel, also leaves an activity record. */
void mock_call(CUpti_CallbackId id, const char *kernel, unsigned blocks);

void mock_instantiate(cuuint64_t flags);
