/* The 128-bit SASS instruction: its fields, and what the rewriter knows of each opcode.
 *
 * NVIDIA publishes none of this. tests/sass checks each name here against nvdisasm. */
#pragma once

#include <stdint.h>

#define SASS_BYTES 16

struct sass {
    uint64_t low, high;
};

struct field {
    uint8_t first, bits;
};

#define FIELD(first, bits) ((struct field){first, bits})

/* Most instructions */
#define F_OPCODE FIELD(0, 9)
#define F_FORM FIELD(9, 3) /* enum sass_form */
#define F_GUARD FIELD(12, 4)
#define F_RD FIELD(16, 8)
#define F_RA FIELD(24, 8)
#define F_RB FIELD(32, 8)
#define F_RC FIELD(64, 8)
#define F_URD FIELD(16, 6)
#define F_URA FIELD(24, 6)
#define F_URB FIELD(32, 6)
#define F_URC FIELD(64, 6)
#define F_IMMEDIATE FIELD(32, 32)
#define F_CONSTANT_OFFSET FIELD(38, 16)
#define F_CONSTANT_BANK FIELD(54, 5)
#define F_PD FIELD(81, 3)
#define F_PD2 FIELD(84, 3)
#define F_PS FIELD(87, 4)
#define F_PS2 FIELD(77, 4)
#define F_PS3 FIELD(68, 4)
#define F_HAS_UNIFORM FIELD(91, 1)

/* Scheduling, which the hardware leaves to the code */
#define F_STALL FIELD(105, 4)
#define F_KEEP_ISSUING FIELD(109, 1) /* may be set only with a stall under 12 */
#define F_WRITE_BARRIER FIELD(110, 3)
#define F_READ_BARRIER FIELD(113, 3)
#define F_WAIT_MASK FIELD(116, 6)
#define F_REUSE FIELD(122, 4)

/* Memory instructions */
#define F_OFFSET FIELD(40, 24)
#define F_WIDE_ADDRESS FIELD(72, 1)
#define F_WIDTH FIELD(73, 3)
#define F_FLOAT_TYPE FIELD(73, 4)
#define F_ORDER FIELD(77, 4)
#define F_INDEX_SHIFT FIELD(78, 2) /* shared memory's .X4, .X8 and .X16 */
#define F_EVICTION FIELD(84, 3)
#define F_ATOMIC_OPERATION FIELD(87, 3)
#define F_LOAD_CONDITION FIELD(64, 4) /* a predicate, its index inverted */
#define F_MATRIX_COUNT FIELD(72, 2)
#define F_STAGED_GLOBAL_OFFSET FIELD(32, 12) /* LDGSTS */
#define F_STAGED_SHARED_OFFSET FIELD(44, 20)
#define F_STAGED_ZERO_FILL FIELD(82, 1)
#define F_TENSOR_RANK FIELD(79, 3) /* less one */
#define F_TENSOR_IM2COL FIELD(82, 1)
#define F_BULK_TO_SHARED FIELD(73, 1)
#define F_BULK_FROM_SHARED FIELD(74, 1)

/* Others */
#define F_SPARSITY FIELD(40, 8)            /* the register of a sparse matrix product's metadata, else 0 */
#define F_CONTROL_IS_PREFETCH FIELD(82, 1) /* UTMACCTL.PF */
#define F_DEPBAR_SCOREBOARD FIELD(44, 3)
#define F_DEPBAR_COUNTS FIELD(47, 1)
#define F_BRANCH_WORDS FIELD(34, 48)
#define F_BRANCH_UNIFORM FIELD(32, 2)
#define F_BRANCH_ANY FIELD(84, 1)

enum { RZ = 255, URZ = 63, STACK_POINTER = 1, MAX_REGISTERS = 255 };

/* A kernel's register count includes two that the hardware keeps for itself. */
enum { RESERVED_REGISTERS = 2 };

/* A predicate operand is an index, with NOT added to negate it. */
enum { PREDICATES = 7, PT = 7, NOT = 8 };

enum { SCOREBOARDS = 6, NO_SCOREBOARD = 7, ALL_SCOREBOARDS = 0x3f, MAX_STALL = 15 };

/* Which operand, if any, is not a register. In the _C forms the B register moves to F_RC. */
enum sass_form {
    FORM_REGISTERS = 1,
    FORM_IMMEDIATE_C,
    FORM_CONSTANT_C,
    FORM_IMMEDIATE_B,
    FORM_CONSTANT_B,
    FORM_UNIFORM_B,
    FORM_UNIFORM_C,
};

enum sass_order {
    ORDER_WEAK = 0,
    ORDER_CONSTANT = 4,
    ORDER_STRONG_SM = 5,
    ORDER_STRONG_GPU = 7,
    ORDER_STRONG_SYSTEM = 10
};

enum opcode_trait {
    MOVABLE = 1 << 0,       /* works the same at any address, and no attribute of the cubin points at it */
    SETS_P = 1 << 1,        /* may write the predicate F_PD */
    SETS_P2 = 1 << 2,       /* may write F_PD2 */
    SETS_UR = 1 << 3,       /* may write F_URD and the one after it */
    LATE_WRITE = 1 << 4,    /* its result arrives after a variable time */
    LATE_READ = 1 << 5,     /* it reads its registers after a variable time, and has no result */
    SLOW_MATH = 1 << 6,     /* has a fixed latency above one full stall */
    UNPROBED = 1 << 7,      /* touches global memory in a way that no probe follows */
    UNCOUNTED = 1 << 8,     /* uses shared memory in a way that is not an access by a thread */
    ASYNC_MATRIX = 1 << 9,  /* reads and writes registers behind the warp's back */
    NARROW = 1 << 10,       /* each operand is one register */
    DOUBLES = 1 << 11,      /* see struct target */
    NO_REGISTERS = 1 << 12, /* names none but uniform ones */
    UNIFORM_IN_C = 1 << 13, /* with F_HAS_UNIFORM, F_RC holds a uniform register */
};

enum opcode {
#define OPCODE(name, mnemonic, code, traits) OP_##name = (code),
#include "gpu/sass/opcodes.def"
#undef OPCODE
};

/* An unknown opcode has no name, and the traits that assume the worst. */
const char *sass_mnemonic(struct sass instruction);
unsigned sass_traits(struct sass instruction);

static inline uint64_t sass_get(struct sass instruction, struct field field)
{
    unsigned __int128 word = (unsigned __int128)instruction.high << 64 | instruction.low;
    return (uint64_t)(word >> field.first) & ((UINT64_C(1) << field.bits) - 1);
}

static inline int64_t sass_get_signed(struct sass instruction, struct field field)
{
    uint64_t sign = UINT64_C(1) << (field.bits - 1);
    return (int64_t)((sass_get(instruction, field) ^ sign) - sign);
}

static inline void sass_set(struct sass *instruction, struct field field, uint64_t value)
{
    unsigned __int128 mask = (unsigned __int128)((UINT64_C(1) << field.bits) - 1) << field.first;
    unsigned __int128 word = (unsigned __int128)instruction->high << 64 | instruction->low;
    word = (word & ~mask) | ((unsigned __int128)value << field.first & mask);
    *instruction = (struct sass){(uint64_t)word, (uint64_t)(word >> 64)};
}

static inline enum opcode sass_opcode(struct sass instruction)
{
    return (enum opcode)sass_get(instruction, F_OPCODE);
}

/* A mask of the predicates that it may write. */
unsigned sass_predicates_written(struct sass instruction);

/* Whether the instruction has an operand in that constant bank. */
bool sass_reads_bank(struct sass instruction, unsigned bank);
