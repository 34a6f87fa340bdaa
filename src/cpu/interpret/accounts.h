/* What threads charged to accounts: lines read and written, allocation sites and NVTX ranges. */
#pragma once

#include "cpu/interpret/places.h"
#include "record/profiler.h"

/* In lines. */
struct line_sets {
    uint64_t touched, read, written;
};

void line_sets_add(struct line_sets *to, struct line_sets more);
/* The union over some threads of one image. */
struct line_sets line_sets_of(struct cpu_thread *const *threads, size_t count);

struct accounts;

struct accounts *accounts_new(const struct recording *recording, struct cpu_places *places);
void accounts_free(struct accounts *accounts);
/* The places must be using the image. */
void accounts_add(struct accounts *accounts, const struct cpu_image *image);
void accounts_store(struct accounts *accounts, struct run *run, unsigned line_shift);
