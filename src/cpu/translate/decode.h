/* What the translator and the probes need to know of an instruction. Only decode.c and classify.c see Zydis. */
#pragma once

#include "cpu/stream.h"
#include "cpu/translate/thread.h"

enum { MAX_INSTRUCTION_BYTES = 15, MAX_INSTRUCTION_ACCESSES = 2 };

/* `displacement` is the whole address when there are no registers, as for an operand relative to rip. */
struct address_form {
    int64_t displacement;
    int8_t base, index; /* enum reg */
    uint8_t scale;
    bool narrow; /* computed in 32 bits */
    bool fs;
    bool adds_al;        /* xlat */
    int8_t bit_register; /* bt and its kin: a signed bit offset from the address */
    uint8_t bit_operand_size;
};

struct memory_access {
    struct address_form address;
    uint16_t size;
    uint8_t kind; /* enum stream_kind bits */
    bool aligned; /* to its size, or it faults */
};

enum variable_type { VARIABLE_NONE, VARIABLE_STRING, VARIABLE_GATHER, VARIABLE_MASKED, VARIABLE_PACKED, VARIABLE_TILE };
enum mask_source { MASK_OPMASK, MASK_XMM, MASK_YMM, MASK_MMX };

/* Accesses whose number depends on registers. VARIABLE_PACKED is compress and expand. */
struct variable_access {
    uint8_t type; /* enum variable_type */
    uint8_t kind;
    uint8_t element_size;
    uint8_t elements;
    uint8_t lanes; /* of the mask: more than `elements` in a broadcast */
    uint8_t mask_source, mask_register;
    uint8_t index_register, index_size, index_bytes, scale; /* gathers and scatters; a tile's stride */
    uint8_t tile;
    uint8_t source_kind, destination_kind; /* strings: what happens at rsi and at rdi */
    bool narrow;
};

enum flow {
    FLOW_NEXT,
    FLOW_TRAP, /* runs as it is, but is the last of its block */
    FLOW_BRANCH,
    FLOW_SHORT_BRANCH, /* loop and jrcxz, which have no long form */
    FLOW_JUMP,
    FLOW_JUMP_INDIRECT,
    FLOW_CALL,
    FLOW_CALL_INDIRECT,
    FLOW_RETURN,
    FLOW_SYSCALL,
    FLOW_TRANSACTION,
    FLOW_ZERO_REGISTER, /* rdgsbase, which must not show the translator's GS */
    FLOW_UNDECODABLE,
    FLOW_UNSUPPORTED,
};

enum { ARITHMETIC_FLAGS = 0x8d5 };

struct instruction {
    uint64_t address;
    const uint8_t *bytes;
    struct stream_instruction summary;
    struct stream_dependences dependences;

    enum flow flow;
    uint64_t target;        /* of a direct branch; the bytes that a return pops besides its address */
    int8_t target_register; /* of an indirect branch that does not go through memory */
    uint8_t condition;

    uint16_t registers_used, registers_written; /* general registers, by bit */
    uint16_t flags_read, flags_killed;
    bool moves_stack; /* it changes rsp by `stack_change` and in no other way */
    int32_t stack_change;
    bool writes_fs;

    bool rip_relative;
    uint64_t rip_address;
    uint8_t modrm_offset;
    bool high_base; /* its prefix would make a base register one of r8 to r15 */

    struct memory_access accesses[MAX_INSTRUCTION_ACCESSES]; /* reads first; [0] is also a variable access's base */
    struct variable_access variable;
};

/* Loads Zydis, from beside the translator if it is there. */
void decode_init(const char *engine_path);

/* False if `size` bytes are too few. The instruction points into `bytes`. Needs thread_borrow_fs. */
bool decode(const uint8_t *bytes, size_t size, uint64_t address, bool with_dependences, struct instruction *out);
