/* The cubin rewriter: from a module's cubin to a cubin of one of its kernels with memory probes in it. It needs only
 * libc, so it runs inside the profiled program and is tested with no GPU. */
#pragma once

#include "gpu/sass/bind.h"
#include "gpu/sass/slot.h"

struct rewrite_request {
    const struct cubin *cubin;
    const char *kernel;
    unsigned spaces;         /* a mask by enum memory_space */
    unsigned register_limit; /* for each thread; probes spill if they do not fit under it */
    struct original original;
    bool traces;                                 /* see trace_layout.h */
    uint64_t first_instruction, end_instruction; /* of each function, to probe; an end of 0 is no limit */
};

struct kernel_parameter {
    uint32_t offset, bytes;
};

/* An instruction that touches memory but has no probe. */
struct unprobed {
    const char *mnemonic;
    bool is_access; /* false for what is by definition not counted: see UNCOUNTED */
};

/* Names point into the request's cubin. */
struct rewritten {
    struct vector image;
    struct vector slots;      /* struct probe_slot, from SLOT_STARTED */
    struct vector functions;  /* const char *, by probe_slot.function */
    struct vector parameters; /* struct kernel_parameter; the last is the added struct probe_parameters */
    struct vector unprobed;   /* struct unprobed, one for each mnemonic */
    unsigned original_registers, registers;
    unsigned counter_copies;
    bool spills, has_copies;
    bool can_release_fold;    /* see struct probe_parameters */
    bool may_wait_for_others; /* see struct survey */

    /* If the kernel reads __constant__ variables: one of them, its offset in their bank, and the bank's size. The new
     * module has a bank of its own, which must be filled from the original's before each launch. */
    const char *constant_name;
    uint32_t constant_offset, constant_bytes;

    const char *refusal; /* completes "the kernel was not probed because ..." */
};

bool rewrite_supports(unsigned architecture);

/* A quick look at whether a kernel may signal to, or wait for, other blocks or kernels. */
bool rewrite_may_signal(const struct cubin *cubin, const char *kernel);

/* Free the result whatever this returns. */
bool rewrite_kernel(const struct rewrite_request *request, struct rewritten *result);
void rewritten_free(struct rewritten *result);
