/* The code of the probes, and what its parts share. layout.h describes the memory that they write.
 *
 * Registers. If the kernel can be given more, probes get their own, above the kernel's. If not, each probe waits for
 * all that is in flight, spills some of the kernel's to the stack, and refills them afterwards.
 *
 * Counting. An atomic for each access would cost more than the rest of the probe. So with registers of their own,
 * probes keep the counts of 32 slots in one *accumulator*: lane n holds those of slot n, and adds them to memory when
 * it exits. That needs the whole warp, so any other access, like every access of a probe that spills, is counted in
 * memory at once. */
#pragma once

#include <stddef.h>

#include "gpu/sass/access.h"
#include "gpu/sass/calls.h"
#include "gpu/sass/emit.h"
#include "gpu/sass/reach.h"
#include "gpu/sass/survey.h"

enum { SCRATCH_PAIRS = 4, SPILL_BYTES = 48 };

/* The same for all probes of a kernel. */
struct probe_plan {
    struct survey survey;
    bool spills, traces;
    unsigned first_register; /* of the probes' own */
    unsigned accumulators;
    unsigned uniform;        /* a free uniform register, or URZ */
    unsigned journal_cursor; /* another, for the index of the warp's next entry in the journal, or URZ */
    unsigned parameters;     /* the offset of struct probe_parameters in constant bank 0 */
    unsigned slot_count, counter_copies;
    const struct vector *callees; /* struct function_address, or NULL */
};

/* How many registers of their own probes need. */
unsigned probe_register_count(const struct probe_plan *plan);

/* Whether probes may have to wait for everything in flight: see survey_complete_barriers. */
bool probe_needs_all_barriers(const struct probe_plan *plan);

/* Each of these emits, into the hot stream, the instruction with its probe, and sets `moved` on the instruction. False
 * if no registers could be found, with nothing emitted. */
bool probe_entry(struct program *program, const struct probe_plan *plan, struct sass instruction, label moved);
bool probe_exit(struct program *program, const struct probe_plan *plan, struct sass instruction, label moved);
bool probe_call(struct program *program, const struct probe_plan *plan, struct sass instruction, label moved,
                struct vector *calls);
bool probe_memory(struct program *program, const struct probe_plan *plan, struct sass instruction, label moved,
                  const struct memory_instruction *memory, unsigned first_slot, struct reach reach);

/* ---- Between the parts */

struct probe {
    const struct probe_plan *plan;
    struct program *program;
    struct stream *hot, *cold;

    /* Scratch registers. a:b, e:f and g:h are pairs, as is `pointer`. */
    unsigned a, b, e, f, g, h, pointer;
    unsigned saved, saved_mask; /* the register that holds the program's predicates, and which */
    uint32_t spilled;           /* the first registers of the pairs that must be spilled */
    bool may_be_in_flight;      /* something may still be reading or writing the registers that it took */
    unsigned lane;              /* holds the lane's number if there are accumulators */

    /* Scratch predicates. */
    unsigned p, q, spare;

    /* The access at hand. */
    const struct access *access;
    unsigned slot;
    unsigned active;      /* PT, or `spare` */
    unsigned accumulator; /* RZ if this slot has none */
    label count, general, done;
};

#define PARAMETER(probe, field) BANK0((probe)->plan->parameters + offsetof(struct probe_parameters, field))

/* probe_count.c. A fast path handles a whole warp with a simple pattern, and a general path the rest. Both leave the
 * request's COUNTER_UNITS in g. */

/* For a fast path: sets q to the lane that holds the slot's accumulator, if it has one. */
void count_pick_lane(struct probe *probe, struct stream *s);

/* For a fast path: adds to p whether the accumulator must be emptied, which only the general path does. */
void count_check_room(struct probe *probe, struct stream *s);

/* Ends the fast path, and places the labels `count` and `done`. Without a fast path, it follows a jump to `general`. */
void count_fast(struct probe *probe);

/* Open and close the general path, in the cold stream. */
void count_begin_general(struct probe *probe);
void count_end_general(struct probe *probe);

/* Sets `pointer` to this SM's copy of the counters, using f and h. count_offset leads from there to a counter. */
void count_locate(struct probe *probe, struct stream *s);
int32_t count_offset(const struct probe *probe, enum probe_counter counter, unsigned slot);

/* Adds accumulators to memory in the lanes where `predicate`, which is not q, holds. */
void count_flush(struct probe *probe, struct stream *s, unsigned first, unsigned count, unsigned predicate);
unsigned count_accumulator_register(const struct probe_plan *plan, unsigned index);

/* The lane's number, in `scratch` unless a register holds it already. */
unsigned probe_lane_number(struct probe *probe, struct stream *s, unsigned scratch);

/* These find the access's address in a and b: for global memory its granule and the low half of its sector's number,
 * otherwise the address in a. */
void probe_global(struct probe *probe);
void probe_shared(struct probe *probe);
void probe_local(struct probe *probe);

void probe_copy(struct probe *probe, const struct copy *copy, unsigned uniform_guard);

/* probe_trace.c. The first finds the whole address in a, and for global memory in a:b. */
void probe_trace(struct probe *probe);
void probe_trace_copy(struct probe *probe, const struct copy *copy, unsigned uniform_guard);
