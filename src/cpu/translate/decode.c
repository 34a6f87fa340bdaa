/* Control flow, registers and flags of an instruction, from Zydis. */
#include "cpu/translate/classify.h"
#include "cpu/translate/loader.h"

static typeof(ZydisDecoderDecodeFull) *zydis_decode;
static typeof(ZydisMnemonicGetString) *zydis_mnemonic;
static ZydisDecoder decoder;

static void zydis_gave_up(void)
{
    engine_fail("Zydis failed a check of its own", NULL);
}

static uint64_t zydis_import(const char *name)
{
    return strcmp(name, "memcpy") == 0   ? (uint64_t)memcpy
           : strcmp(name, "memset") == 0 ? (uint64_t)memset
           : strcmp(name, "strlen") == 0 ? (uint64_t)strlen
                                         : (uint64_t)zydis_gave_up;
}

void decode_init(const char *engine_path)
{
    char buffer[PATH_BYTES];
    struct text path = TEXT_IN(buffer);
    text_add(&path, engine_path);
    while (path.length && buffer[path.length - 1] != '/')
        path.length--;
    text_add(&path, ZYDIS_FILE_NAME);

    struct loaded_file library;
    if (!loader_map_path(buffer, &library))
        engine_fail("Zydis could not be loaded", buffer);
    loader_relocate(library.bias, library.dynamic, zydis_import);
    typeof(ZydisDecoderInit) *init = (typeof(init))loader_symbol(&library, "ZydisDecoderInit");
    zydis_decode = (typeof(zydis_decode))loader_symbol(&library, "ZydisDecoderDecodeFull");
    zydis_mnemonic = (typeof(zydis_mnemonic))loader_symbol(&library, "ZydisMnemonicGetString");
    if (!init || !zydis_decode || !zydis_mnemonic)
        engine_fail("this is not Zydis 4", buffer);
    init(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

int general_register(ZydisRegister reg)
{
    /* Zydis lists al to bl, ah to bh, spl to r15b, and then 16 registers of each wider size. */
    if (reg < ZYDIS_REGISTER_AL || reg > ZYDIS_REGISTER_R15)
        return NO_REG;
    if (reg >= ZYDIS_REGISTER_AX)
        return (int)(reg - ZYDIS_REGISTER_AX) % REGISTER_COUNT;
    return (int)(reg < ZYDIS_REGISTER_AH ? reg - ZYDIS_REGISTER_AL : reg - ZYDIS_REGISTER_AH);
}

int vector_register(ZydisRegister reg)
{
    enum { VECTOR_REGISTERS = 32 };
    bool is_vector = reg >= ZYDIS_REGISTER_XMM0 && reg <= ZYDIS_REGISTER_ZMM31;
    return is_vector ? (int)(reg - ZYDIS_REGISTER_XMM0) % VECTOR_REGISTERS : NO_REG;
}

static uint16_t register_bit(ZydisRegister reg)
{
    int number = general_register(reg);
    return number == NO_REG ? 0 : (uint16_t)(1U << number);
}

/* GS is the translator's, and a selector loaded into FS would change its base unseen. */
static bool disturbs_segments(const struct zydis_instruction *in)
{
    if (in->head.mnemonic == ZYDIS_MNEMONIC_WRGSBASE)
        return true;
    for (const ZydisDecodedOperand *operand = in->operands; operand < in->operands + in->head.operand_count;
         operand++) {
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.segment == ZYDIS_REGISTER_GS &&
            operand->actions && in->head.meta.category != ZYDIS_CATEGORY_WIDENOP)
            return true;
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
            (operand->reg.value == ZYDIS_REGISTER_GS || operand->reg.value == ZYDIS_REGISTER_FS))
            return true;
    }
    return false;
}

static enum flow find_flow(const struct zydis_instruction *in)
{
    enum { LEGACY_SYSCALL_VECTOR = 0x80, FIRST_LOOP_OPCODE = 0xe0 };
    const ZydisDecodedInstruction *head = &in->head;
    bool direct = in->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (head->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || disturbs_segments(in))
        return FLOW_UNSUPPORTED;
    switch (head->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return direct ? FLOW_JUMP : FLOW_JUMP_INDIRECT;
    case ZYDIS_MNEMONIC_CALL:
        return direct ? FLOW_CALL : FLOW_CALL_INDIRECT;
    case ZYDIS_MNEMONIC_RET:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
        return FLOW_SYSCALL;
    case ZYDIS_MNEMONIC_XBEGIN:
        return FLOW_TRANSACTION;
    case ZYDIS_MNEMONIC_INT:
        return (uint8_t)in->operands[0].imm.value.u == LEGACY_SYSCALL_VECTOR ? FLOW_UNSUPPORTED : FLOW_TRAP;
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
        return FLOW_TRAP;
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
    case ZYDIS_MNEMONIC_ENCLU:
        return FLOW_UNSUPPORTED;
    default:
        if (head->meta.category != ZYDIS_CATEGORY_COND_BR || !direct)
            return FLOW_NEXT;
        return head->opcode >= FIRST_LOOP_OPCODE ? FLOW_SHORT_BRANCH : FLOW_BRANCH;
    }
}

static void describe_flow(const struct zydis_instruction *in, struct instruction *out)
{
    const ZydisDecodedOperand *first = &in->operands[0];
    out->flow = find_flow(in);
    out->condition = in->head.opcode & 0xf;
    out->target_register = NO_REG;
    if (out->flow == FLOW_NEXT)
        return;
    if (first->type == ZYDIS_OPERAND_TYPE_REGISTER)
        out->target_register = (int8_t)general_register(first->reg.value);
    else if (first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        out->target = first->imm.value.u + (first->imm.is_relative ? out->address + in->head.length : 0);
}

static bool extends_base_register(const ZydisDecodedInstruction *head)
{
    /* The vector prefixes store the bit inverted. */
    switch (head->encoding) {
    case ZYDIS_INSTRUCTION_ENCODING_VEX:
        return head->raw.vex.size == 3 && !head->raw.vex.B;
    case ZYDIS_INSTRUCTION_ENCODING_EVEX:
        return !head->raw.evex.B;
    case ZYDIS_INSTRUCTION_ENCODING_XOP:
        return !head->raw.xop.B;
    default:
        return head->attributes & ZYDIS_ATTRIB_HAS_REX && head->raw.rex.B;
    }
}

static void describe_registers(const struct zydis_instruction *in, struct instruction *out)
{
    for (const ZydisDecodedOperand *operand = in->operands; operand < in->operands + in->head.operand_count;
         operand++) {
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            out->registers_used |= register_bit(operand->reg.value);
            if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
                out->registers_written |= register_bit(operand->reg.value);
        } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            out->registers_used |= register_bit(operand->mem.base) | register_bit(operand->mem.index);
            if (in->head.meta.category == ZYDIS_CATEGORY_STRINGOP)
                out->registers_written |= register_bit(operand->mem.base);
            if (operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EIP) {
                out->rip_relative = true;
                out->rip_address = out->address + in->head.length + (uint64_t)operand->mem.disp.value;
                out->modrm_offset = in->head.raw.modrm.offset;
                out->high_base = extends_base_register(&in->head);
            }
        }
    }
    out->writes_fs = in->head.mnemonic == ZYDIS_MNEMONIC_WRFSBASE;
}

static void describe_stack(const struct zydis_instruction *in, struct instruction *out)
{
    const ZydisDecodedOperand *first = &in->operands[0], *second = &in->operands[1];
    bool names_rsp = first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                     first->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN && general_register(first->reg.value) == RSP;
    bool by_constant = names_rsp && first->size == 64 && second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                       second->imm.value.s != INT32_MIN;
    if (in->head.meta.category == ZYDIS_CATEGORY_PUSH)
        out->stack_change = -in->head.operand_width / 8;
    else if (in->head.meta.category == ZYDIS_CATEGORY_POP && !names_rsp)
        out->stack_change = in->head.operand_width / 8;
    else if (in->head.mnemonic == ZYDIS_MNEMONIC_ADD && by_constant)
        out->stack_change = (int32_t)second->imm.value.s;
    else if (in->head.mnemonic == ZYDIS_MNEMONIC_SUB && by_constant)
        out->stack_change = (int32_t)-second->imm.value.s;
    out->moves_stack = out->stack_change != 0;
}

static void describe_flags(const struct zydis_instruction *in, struct instruction *out)
{
    enum { SHIFT_COUNT_MASK = 31 };
    const ZydisAccessedFlags *flags = in->head.cpu_flags;
    if (!flags)
        return;
    out->flags_read = flags->tested & ARITHMETIC_FLAGS;
    ZydisInstructionCategory category = in->head.meta.category;
    if (out->flow != FLOW_NEXT || category == ZYDIS_CATEGORY_STRINGOP || category == ZYDIS_CATEGORY_SYSTEM)
        return;
    if (category == ZYDIS_CATEGORY_SHIFT || category == ZYDIS_CATEGORY_ROTATE) {
        const ZydisDecodedOperand *count = &in->operands[in->head.operand_count_visible - 1];
        if (count->type != ZYDIS_OPERAND_TYPE_IMMEDIATE || !(count->imm.value.u & SHIFT_COUNT_MASK))
            return; /* a count of zero keeps the flags */
    }
    /* Processors often leave an undefined flag as it was, so only the one that nothing tests counts as written. */
    out->flags_killed =
        (flags->modified | flags->set_0 | flags->set_1 | (flags->undefined & ZYDIS_CPUFLAG_AF)) & ARITHMETIC_FLAGS;
}

bool decode(const uint8_t *bytes, size_t size, uint64_t address, bool with_dependences, struct instruction *out)
{
    struct zydis_instruction in;
    ZyanStatus status = zydis_decode(&decoder, bytes, size, &in.head, in.operands);
    if (status == ZYDIS_STATUS_NO_MORE_DATA)
        return false;
    *out = (struct instruction){.address = address, .bytes = bytes, .summary.length = 1, .flow = FLOW_UNDECODABLE};
    if (!ZYAN_SUCCESS(status))
        return true;

    out->summary.length = in.head.length;
    describe_flow(&in, out);
    describe_registers(&in, out);
    describe_stack(&in, out);
    describe_flags(&in, out);
    if (out->flow != FLOW_UNSUPPORTED)
        describe_accesses(&in, out);
    if (in.head.mnemonic == ZYDIS_MNEMONIC_RDGSBASE) {
        out->flow = FLOW_ZERO_REGISTER;
        out->target_register = (int8_t)general_register(in.operands[0].reg.value);
    }
    if (with_dependences) {
        out->summary.operation = classify_operation(&in, out->flow, zydis_mnemonic(in.head.mnemonic));
        out->dependences = classify_dependences(&in, out);
    }
    return true;
}
