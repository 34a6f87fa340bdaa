/* An instruction as a core model sees it: the kind of work, and the registers that it waits for. */
#include "cpu/translate/classify.h"

/* By the start of the mnemonic, less the `v` of its vector form. The first match counts. */
static const struct {
    const char *prefix;
    enum stream_operation operation;
} prefixes[] = {
    {"pause", STREAM_OP_PAUSE},         {"lfence", STREAM_OP_FENCE},
    {"mfence", STREAM_OP_FENCE},        {"sfence", STREAM_OP_FENCE},
    {"cpuid", STREAM_OP_FENCE},         {"serialize", STREAM_OP_FENCE},
    {"endbr", STREAM_OP_NOP},           {"zeroupper", STREAM_OP_NOP},
    {"leave", STREAM_OP_MOVE},          {"idiv", STREAM_OP_DIVIDE},
    {"imul", STREAM_OP_MULTIPLY},       {"div", STREAM_OP_FLOAT_DIVIDE},
    {"sqrt", STREAM_OP_FLOAT_DIVIDE},   {"fdiv", STREAM_OP_FLOAT_DIVIDE},
    {"fsqrt", STREAM_OP_FLOAT_DIVIDE},  {"mul", STREAM_OP_FLOAT_MULTIPLY},
    {"fm", STREAM_OP_FLOAT_MULTIPLY},   {"fnm", STREAM_OP_FLOAT_MULTIPLY},
    {"pmul", STREAM_OP_FLOAT_MULTIPLY}, {"pmadd", STREAM_OP_FLOAT_MULTIPLY},
    {"rcp", STREAM_OP_FLOAT_MULTIPLY},  {"rsqrt", STREAM_OP_FLOAT_MULTIPLY},
    {"add", STREAM_OP_FLOAT_ADD},       {"sub", STREAM_OP_FLOAT_ADD},
    {"fadd", STREAM_OP_FLOAT_ADD},      {"fsub", STREAM_OP_FLOAT_ADD},
    {"hadd", STREAM_OP_FLOAT_ADD},      {"cvt", STREAM_OP_FLOAT_ADD},
    {"round", STREAM_OP_FLOAT_ADD},     {"min", STREAM_OP_FLOAT_ADD},
    {"max", STREAM_OP_FLOAT_ADD},       {"comi", STREAM_OP_FLOAT_ADD},
    {"ucomi", STREAM_OP_FLOAT_ADD},
};

static uint64_t register_bit(ZydisRegister reg)
{
    int bit = general_register(reg);
    if (vector_register(reg) != NO_REG)
        bit = STREAM_REG_VECTOR + vector_register(reg);
    else if (reg >= ZYDIS_REGISTER_K0 && reg <= ZYDIS_REGISTER_K7)
        bit = STREAM_REG_MASK + (int)(reg - ZYDIS_REGISTER_K0);
    else if (reg >= ZYDIS_REGISTER_FLAGS && reg <= ZYDIS_REGISTER_RFLAGS)
        bit = STREAM_REG_FLAGS;
    else if (reg >= ZYDIS_REGISTER_ST0 && reg <= ZYDIS_REGISTER_MM7)
        bit = STREAM_REG_X87;
    return bit == NO_REG ? 0 : UINT64_C(1) << bit;
}

static bool uses_vector_unit(const struct zydis_instruction *in)
{
    const uint64_t scalar = ((UINT64_C(1) << STREAM_REG_VECTOR) - 1) | UINT64_C(1) << STREAM_REG_FLAGS;
    for (const ZydisDecodedOperand *operand = in->operands; operand < in->operands + in->head.operand_count; operand++)
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && register_bit(operand->reg.value) & ~scalar)
            return true;
    return false;
}

static enum stream_operation classify_by_name(const struct zydis_instruction *in, const char *mnemonic)
{
    bool vector = uses_vector_unit(in);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (!text_after(mnemonic + (*mnemonic == 'v'), prefixes[i].prefix))
            continue;
        enum stream_operation operation = prefixes[i].operation;
        if (vector)
            return operation;
        return operation == STREAM_OP_FLOAT_ADD        ? STREAM_OP_INTEGER
               : operation == STREAM_OP_FLOAT_MULTIPLY ? STREAM_OP_MULTIPLY
               : operation == STREAM_OP_FLOAT_DIVIDE   ? STREAM_OP_DIVIDE
                                                       : operation;
    }
    return vector ? STREAM_OP_VECTOR : STREAM_OP_INTEGER;
}

enum stream_operation classify_operation(const struct zydis_instruction *in, enum flow flow, const char *mnemonic)
{
    static const enum stream_operation by_flow[FLOW_UNSUPPORTED + 1] = {
        [FLOW_BRANCH] = STREAM_OP_BRANCH,    [FLOW_SHORT_BRANCH] = STREAM_OP_BRANCH,
        [FLOW_JUMP] = STREAM_OP_JUMP,        [FLOW_JUMP_INDIRECT] = STREAM_OP_JUMP_INDIRECT,
        [FLOW_CALL] = STREAM_OP_CALL,        [FLOW_CALL_INDIRECT] = STREAM_OP_CALL_INDIRECT,
        [FLOW_RETURN] = STREAM_OP_RETURN,    [FLOW_SYSCALL] = STREAM_OP_SYSCALL,
        [FLOW_TRANSACTION] = STREAM_OP_JUMP,
    };
    if (flow != FLOW_NEXT)
        return by_flow[flow];
    switch (in->head.meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
        return STREAM_OP_NOP;
    case ZYDIS_CATEGORY_DATAXFER:
    case ZYDIS_CATEGORY_BROADCAST:
    case ZYDIS_CATEGORY_PUSH:
    case ZYDIS_CATEGORY_POP:
        return STREAM_OP_MOVE;
    case ZYDIS_CATEGORY_STRINGOP:
        return STREAM_OP_STRING;
    default:
        return classify_by_name(in, mnemonic);
    }
}

static bool is_zeroing_idiom(const struct zydis_instruction *in)
{
    switch (in->head.mnemonic) {
    case ZYDIS_MNEMONIC_XOR:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_PXOR:
    case ZYDIS_MNEMONIC_XORPS:
    case ZYDIS_MNEMONIC_XORPD:
    case ZYDIS_MNEMONIC_VPXOR:
    case ZYDIS_MNEMONIC_VPXORD:
    case ZYDIS_MNEMONIC_VPXORQ:
    case ZYDIS_MNEMONIC_VXORPS:
    case ZYDIS_MNEMONIC_VXORPD: {
        const ZydisDecodedOperand *last = &in->operands[in->head.operand_count_visible - 1];
        return last[0].type == ZYDIS_OPERAND_TYPE_REGISTER && last[-1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
               last[0].reg.value == last[-1].reg.value;
    }
    default:
        return false;
    }
}

struct stream_dependences classify_dependences(const struct zydis_instruction *in, const struct instruction *out)
{
    struct stream_dependences found = {0};
    if (out->summary.operation == STREAM_OP_NOP)
        return found;
    for (const ZydisDecodedOperand *operand = in->operands; operand < in->operands + in->head.operand_count;
         operand++) {
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            uint64_t registers = register_bit(operand->mem.base) | register_bit(operand->mem.index);
            *(operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN ? &found.reads : &found.addresses) |= registers;
        } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && operand->reg.value == ZYDIS_REGISTER_RSP)
                continue;
            if (operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE))
                found.reads |= register_bit(operand->reg.value);
            if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
                found.writes |= register_bit(operand->reg.value);
        }
    }
    if (is_zeroing_idiom(in))
        found.reads = 0;
    return found;
}
