/* NVIDIA's disassembler as the oracle for the rewriter's tests. */
#pragma once

#include "support/testing.h"

enum { TEST_SKIPPED = 77 };

/* Whether there is one, and the build has compiled CUDA kernels. */
bool nvdisasm_available(void);

/* One line for each instruction, such as "@P0 LDG.E R2, [R2]". An instruction that it rejects fails the test. */
char **nvdisasm_code(const void *code, size_t bytes, unsigned architecture);

/* The text of all its code. Fails the test if it rejects the cubin. */
char *nvdisasm_cubin(const void *image, size_t bytes);
