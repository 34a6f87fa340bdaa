/* Decodes what a memory instruction touches. */
#pragma once

#include "gpu/sass/layout.h"
#include "gpu/sass/slot.h"
#include "gpu/sass/target.h"

enum { MAX_ACCESSES = SPACE_COUNT };

/* (base << shift) + uniform + offset. In a `wide` address the uniform register is a pair, and so is a `wide_base`. */
struct address {
    uint8_t base, uniform, shift;
    bool wide, wide_base;
    int32_t offset;
};

/* What one slot counts. */
struct access {
    struct probe_slot slot;
    struct address address;
    uint8_t condition; /* a predicate that must hold beside the guard */
    bool generic;      /* only lanes whose address lies in slot.space take part */
    bool zero_fill;    /* the address's low bits count the bytes that are not read */
};

/* The operands of a bulk or tensor copy, which are all uniform registers. */
struct copy {
    enum probe_copy_form form;
    uint8_t address; /* a pair: the tensor map, or the global side of a bulk copy */
    uint8_t operands[TENSOR_MAX_RANK + 1];
};

struct memory_instruction {
    unsigned access_count;
    struct access accesses[MAX_ACCESSES];
    bool is_copy; /* then it has two accesses, of which only the slots are set */
    struct copy copy;
};

enum decoding { NOT_MEMORY, DECODED, UNKNOWN_FORM };

enum decoding access_decode(const struct target *target, struct sass instruction, struct memory_instruction *result);
