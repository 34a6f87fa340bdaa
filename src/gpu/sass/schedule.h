/* Places instructions in a stream, and gives them the stalls and scoreboard waits that the hardware relies on.
 *
 * The GPU checks no dependences. A result of fixed latency must simply not be read too early. One of variable latency
 * is tracked by a scoreboard, on which a later instruction waits. All of a probe's go on one scoreboard, and a branch
 * waits for everything, so code after a label can assume no less than what falling into it leaves. */
#pragma once

#include "gpu/sass/target.h"
#include "gpu/sass/vector.h"

/* Registers, predicates and uniform registers in one numbering. */
enum { FIRST_PREDICATE = 256, FIRST_UNIFORM = FIRST_PREDICATE + 8, RESOURCES = FIRST_UNIFORM + 64 };

enum { ALU_LATENCY = 6, PREDICATE_LATENCY = 13 };

enum timing { FIXED_LATENCY, VARIABLE_LATENCY };

/* An instruction being put together. */
struct draft {
    struct sass bits;
    enum timing timing;
    unsigned use_count;
    struct use {
        uint16_t resource;
        uint8_t latency; /* that a fixed-latency producer needs before this use */
        bool written;
    } uses[16];
};

/* Code comes in two streams, so that the common path of consecutive probes is straight. */
enum { HOT, COLD, STREAMS };

typedef uint32_t label;

struct stream {
    struct program *program;
    struct vector code; /* struct sass */
    unsigned guard;     /* for the next instruction only */
    unsigned wait_mask; /* likewise */
    int64_t cycle, settled_at, late_issued_at, written_at[RESOURCES];
    uint8_t outstanding[RESOURCES];
    bool any_outstanding;
};

struct program {
    struct stream streams[STREAMS];
    struct vector labels, branches;
    const struct target *target;
    unsigned scoreboard;
    unsigned voted; /* a predicate for branches to use, on a target without BRA.U.ANY */
};

void program_start(struct program *program, const struct target *target, unsigned scoreboard);
label program_label(struct program *program);

/* A label on instruction `index` of the function that the program will follow. */
label program_label_original(struct program *program, size_t index);

/* Appends both streams to a function's code and resolves branches. Until program_free, program_index_of then tells
 * where a label lies in that code. */
void program_link(struct program *program, struct vector *function);
size_t program_index_of(const struct program *program, label place, size_t original_count);
void program_free(struct program *program);

void schedule_instruction(struct stream *stream, struct draft *draft);
void schedule_branch(struct stream *stream, struct draft *draft, label target);

/* Put a label on the next instruction, or on the last. */
void schedule_label(struct stream *stream, label place);
void schedule_label_last(struct stream *stream, label place);

/* Emits one of the profiled program's own instructions, with the scheduling it has, once nothing is outstanding. */
void schedule_original(struct stream *stream, struct sass instruction);

/* Makes the next instruction issue at least `cycles` after the last one. */
void schedule_delay(struct stream *stream, unsigned cycles);

/* Makes the next instruction wait until all that was emitted has finished. */
void schedule_settle(struct stream *stream);

/* An instruction with no guard, no barriers and no operands yet. */
struct sass sass_blank(enum opcode opcode, enum sass_form form);
void sass_set_stall(struct sass *instruction, unsigned cycles);
