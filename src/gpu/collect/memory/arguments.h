#pragma once

#include "gpu/collect/memory/code.h"

/* A launch's arguments with the probes' added. */
struct arguments {
    struct vector pointers, packed;
};

/* Takes them as the driver does, as `parameters` or in `extra`. NULL if the driver is going to refuse them. */
void **code_arguments(const struct code *code, void **parameters, void **extra, struct probe_parameters *added,
                      struct arguments *arguments);
void code_free_arguments(struct arguments *arguments);
