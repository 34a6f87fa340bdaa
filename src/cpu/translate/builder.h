/* A block under translation, as the probes see it: its instructions, and the means to add code between them. */
#pragma once

#include "cpu/translate/cache.h"
#include "cpu/translate/decode.h"

struct region;

struct builder {
    struct code hot;
    struct code cold; /* for what seldom runs */
    uint32_t id;
    unsigned variant;
    const struct region *region;
    unsigned count;
    struct instruction instructions[STREAM_MAX_INSTRUCTIONS];
    bool flags_dead[STREAM_MAX_INSTRUCTIONS]; /* before each instruction: added code may change the arithmetic flags */
    uint16_t guest_values;                    /* the stolen registers that hold the program's values just now */
    bool base_loaded;
    struct safe_point safe_points[STREAM_MAX_INSTRUCTIONS];
};

/* Call before writing SCRATCH. */
void builder_use_scratch(struct builder *builder);
/* Makes BASE hold the thread's base. */
void builder_use_base(struct builder *builder);
/* Loads those of `registers` that are stolen with the program's values. */
void builder_use_guest(struct builder *builder, unsigned registers);

/* Computes the address, plus `offset`, into SCRATCH. The flags stay, but BASE may not. */
void builder_address(struct builder *builder, const struct address_form *form, int32_t offset);

/* Appends to `code` a jump to the dispatcher with this block's id and the kind of exit. */
void builder_exit(struct builder *builder, struct code *code, unsigned kind);
/* At the start of the block: leaves with that kind of exit if the byte at gs:[offset] is not zero. */
void builder_gate(struct builder *builder, uint32_t offset, unsigned kind);
