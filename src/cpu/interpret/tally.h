/* Instructions and accesses of anything: the run, a process, a thread, a function or a line. */
#pragma once

#include "cpu/interpret/places.h"

struct cpu_tally {
    uint64_t instructions;
    struct cpu_traffic traffic;
};

void cpu_tally_add(struct cpu_tally *to, const struct cpu_tally *more);
struct cpu_tally cpu_tally_thread(const struct cpu_image *image, const struct cpu_thread *thread);

/* Sizes that never occurred are left out unless `all_sizes`. */
void cpu_tally_store(struct run *run, item_id item, const struct cpu_tally *tally, bool all_sizes);

/* Tallies by function and by line. */
struct code_tallies {
    GArray *functions, *lines; /* of struct cpu_tally, by their numbers in the places */
    uint64_t unmeasured;       /* executions of instructions whose accesses are not known */
};

struct code_tallies code_tallies_new(void);
void code_tallies_free(struct code_tallies *tallies);
/* The places must be using the image. */
void code_tallies_add(struct code_tallies *tallies, struct cpu_places *places, const struct cpu_image *image);
void code_tallies_store(const struct code_tallies *tallies, struct cpu_places *places, struct run *run);
