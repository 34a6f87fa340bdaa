/* The parts of decoding that work on Zydis's view of an instruction. */
#pragma once

#include <Zydis/Zydis.h>

#include "cpu/translate/decode.h"

struct zydis_instruction {
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* The general register that `reg` is a part of, or NO_REG. */
int general_register(ZydisRegister reg);
/* The number of an xmm, ymm or zmm register, or NO_REG. */
int vector_register(ZydisRegister reg);

void describe_accesses(const struct zydis_instruction *in, struct instruction *out);
/* These two need the flow. */
enum stream_operation classify_operation(const struct zydis_instruction *in, enum flow flow, const char *mnemonic);
struct stream_dependences classify_dependences(const struct zydis_instruction *in, const struct instruction *out);
