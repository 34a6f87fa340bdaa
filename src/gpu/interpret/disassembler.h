/* nvdisasm on bare machine code. */
#pragma once

#include <glib.h>

#include "base/error.h"

struct sass_code {
    unsigned architecture; /* 90 for sm_90 */
    GBytes *bytes;
    char **texts; /* one for each instruction, all NULL at first; the owner frees them */
};

/* Fills in the texts of an array of `struct sass_code *`, with as few runs of nvdisasm as keep the processors busy. */
bool disassembler_run(GPtrArray *codes, struct error *err);
