/* Which memory an instruction touches. Zydis lists the operands; the exceptions to reading them plainly are here. */
#include "cpu/translate/classify.h"

static bool touches_no_data(const ZydisDecodedInstruction *head)
{
    switch (head->meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1:
    case ZYDIS_CATEGORY_CLFLUSHOPT:
    case ZYDIS_CATEGORY_CLWB:
    case ZYDIS_CATEGORY_CLDEMOTE:
    case ZYDIS_CATEGORY_MPX:
    case ZYDIS_CATEGORY_INTERRUPT:
        return true;
    default:
        return head->mnemonic == ZYDIS_MNEMONIC_CLFLUSH || head->mnemonic == ZYDIS_MNEMONIC_UD0 ||
               head->mnemonic == ZYDIS_MNEMONIC_UD1 || head->meta.isa_set == ZYDIS_ISA_SET_AVX512PF_512;
    }
}

static bool is_beyond_probes(const struct zydis_instruction *in)
{
    enum { NESTING_MASK = 31 };
    return in->head.mnemonic == ZYDIS_MNEMONIC_CLZERO || in->head.meta.category == ZYDIS_CATEGORY_PADLOCK ||
           (in->head.mnemonic == ZYDIS_MNEMONIC_ENTER && in->operands[1].imm.value.u & NESTING_MASK);
}

static bool must_be_aligned(const ZydisDecodedInstruction *head)
{
    switch (head->mnemonic) {
    case ZYDIS_MNEMONIC_MOVAPS:
    case ZYDIS_MNEMONIC_MOVAPD:
    case ZYDIS_MNEMONIC_MOVDQA:
    case ZYDIS_MNEMONIC_VMOVAPS:
    case ZYDIS_MNEMONIC_VMOVAPD:
    case ZYDIS_MNEMONIC_VMOVDQA:
    case ZYDIS_MNEMONIC_VMOVDQA32:
    case ZYDIS_MNEMONIC_VMOVDQA64:
        return true;
    default:
        return false;
    }
}

static bool has_bit_offset(const struct zydis_instruction *in)
{
    ZydisMnemonic mnemonic = in->head.mnemonic;
    return (mnemonic == ZYDIS_MNEMONIC_BT || mnemonic == ZYDIS_MNEMONIC_BTS || mnemonic == ZYDIS_MNEMONIC_BTR ||
            mnemonic == ZYDIS_MNEMONIC_BTC) &&
           in->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
}

static struct memory_access read_operand(const struct zydis_instruction *in, const ZydisDecodedOperand *operand,
                                         const struct instruction *out)
{
    const ZydisDecodedInstruction *head = &in->head;
    bool reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
    bool writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    bool atomic = head->attributes & ZYDIS_ATTRIB_HAS_LOCK || head->mnemonic == ZYDIS_MNEMONIC_XCHG;
    bool hidden = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
    bool on_stack = hidden && operand->mem.segment == ZYDIS_REGISTER_SS;
    struct memory_access access = {
        .address =
            {
                .displacement = operand->mem.disp.value,
                .base = (int8_t)general_register(operand->mem.base),
                .index = (int8_t)general_register(operand->mem.index),
                .scale = operand->mem.scale,
                .narrow = head->address_width == 32 && !on_stack,
                .fs = operand->mem.segment == ZYDIS_REGISTER_FS,
                .adds_al = head->mnemonic == ZYDIS_MNEMONIC_XLAT,
                .bit_register = (int8_t)(has_bit_offset(in) ? general_register(in->operands[1].reg.value) : NO_REG),
                .bit_operand_size = (uint8_t)(operand->size / 8),
            },
        .size = operand->size / 8,
        .kind = (reads ? STREAM_READ : 0) | (writes ? STREAM_WRITE : 0) | (atomic ? STREAM_ATOMIC : 0),
        .aligned = must_be_aligned(head),
    };
    if (out->rip_relative && !hidden)
        access.address.displacement = (int64_t)out->rip_address;
    else if (on_stack && writes)
        access.address.displacement = -access.size; /* Zydis gives a push's address after the decrement */
    else if (!hidden && head->meta.category == ZYDIS_CATEGORY_POP && access.address.base == RSP)
        access.address.displacement += access.size;
    return access;
}

static void describe_string(struct instruction *out)
{
    struct variable_access *variable = &out->variable;
    variable->type = VARIABLE_STRING;
    variable->element_size = (uint8_t)out->accesses[0].size;
    for (const struct memory_access *access = out->accesses; access < out->accesses + out->summary.access_count;
         access++) {
        *(access->address.base == RSI ? &variable->source_kind : &variable->destination_kind) = access->kind;
        if (access->address.fs)
            out->summary.flags |= STREAM_UNMEASURED;
    }
}

static void take_vector_mask(struct variable_access *variable, const ZydisDecodedOperand *mask)
{
    ZydisRegister reg = mask->reg.value;
    bool is_mmx = vector_register(reg) == NO_REG;
    variable->mask_source = is_mmx ? MASK_MMX : reg >= ZYDIS_REGISTER_YMM0 ? MASK_YMM : MASK_XMM;
    variable->mask_register = (uint8_t)(is_mmx ? (int)(reg - ZYDIS_REGISTER_MM0) : vector_register(reg));
}

static void describe_gather(const struct zydis_instruction *in, const ZydisDecodedOperand *memory,
                            struct variable_access *variable)
{
    enum { XMM_BYTES = 16 };
    ZydisRegister index = memory->mem.index;
    variable->type = VARIABLE_GATHER;
    variable->element_size = (uint8_t)(memory->size / 8);
    variable->index_size = in->head.opcode & 1 ? sizeof(int64_t) : sizeof(int32_t);
    variable->index_register = (uint8_t)vector_register(index);
    variable->index_bytes = XMM_BYTES << ((index >= ZYDIS_REGISTER_YMM0) + (index >= ZYDIS_REGISTER_ZMM0));
    variable->scale = memory->mem.scale;
    unsigned widest = variable->index_size > variable->element_size ? variable->index_size : variable->element_size;
    variable->elements = variable->lanes = (uint8_t)(in->head.avx.vector_length / 8 / widest);
    if (in->head.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX)
        take_vector_mask(variable, &in->operands[2]);
}

/* The rows of an AMX tile lie a stride apart, which takes the place of the index. */
static void describe_tile(const struct zydis_instruction *in, struct instruction *out)
{
    struct address_form *address = &out->accesses[0].address;
    out->variable.type = VARIABLE_TILE;
    out->variable.tile = in->head.raw.modrm.reg;
    out->variable.index_register = (uint8_t)address->index;
    out->variable.scale = address->index == NO_REG ? 0 : address->scale;
    address->index = NO_REG;
}

static bool moves_tile(ZydisMnemonic mnemonic)
{
    return mnemonic == ZYDIS_MNEMONIC_TILELOADD || mnemonic == ZYDIS_MNEMONIC_TILELOADDT1 ||
           mnemonic == ZYDIS_MNEMONIC_TILESTORED;
}

/* Permutes and their like read the whole operand whatever the mask: the manual's classes without fault suppression. */
static bool mask_limits_memory(const ZydisDecodedInstruction *head)
{
    if (head->encoding != ZYDIS_INSTRUCTION_ENCODING_EVEX || head->avx.mask.mode == ZYDIS_MASK_MODE_DISABLED ||
        head->mnemonic == ZYDIS_MNEMONIC_VGF2P8AFFINEQB || head->mnemonic == ZYDIS_MNEMONIC_VGF2P8AFFINEINVQB)
        return false;
    switch (head->meta.exception_class) {
    case ZYDIS_EXCEPTION_CLASS_E1NF:
    case ZYDIS_EXCEPTION_CLASS_E2NF:
    case ZYDIS_EXCEPTION_CLASS_E3NF:
    case ZYDIS_EXCEPTION_CLASS_E4NF:
    case ZYDIS_EXCEPTION_CLASS_E5NF:
    case ZYDIS_EXCEPTION_CLASS_E9NF:
    case ZYDIS_EXCEPTION_CLASS_E10NF:
    case ZYDIS_EXCEPTION_CLASS_E11NF:
        return false;
    case ZYDIS_EXCEPTION_CLASS_E6NF: /* inserts read everything, but extracts write only what the mask selects */
        return head->opcode & 1;
    default:
        return true;
    }
}

static void describe_opmasked(const ZydisDecodedInstruction *head, const ZydisDecodedOperand *memory,
                              struct variable_access *variable)
{
    static const uint8_t broadcast_lanes[] = {
        [ZYDIS_BROADCAST_MODE_1_TO_2] = 2,   [ZYDIS_BROADCAST_MODE_1_TO_4] = 4,   [ZYDIS_BROADCAST_MODE_1_TO_8] = 8,
        [ZYDIS_BROADCAST_MODE_1_TO_16] = 16, [ZYDIS_BROADCAST_MODE_1_TO_32] = 32, [ZYDIS_BROADCAST_MODE_1_TO_64] = 64,
        [ZYDIS_BROADCAST_MODE_2_TO_4] = 4,   [ZYDIS_BROADCAST_MODE_2_TO_8] = 8,   [ZYDIS_BROADCAST_MODE_2_TO_16] = 16,
        [ZYDIS_BROADCAST_MODE_4_TO_8] = 8,   [ZYDIS_BROADCAST_MODE_4_TO_16] = 16, [ZYDIS_BROADCAST_MODE_8_TO_16] = 16,
    };
    bool packed = head->meta.category == ZYDIS_CATEGORY_COMPRESS || head->meta.category == ZYDIS_CATEGORY_EXPAND;
    variable->type = packed ? VARIABLE_PACKED : VARIABLE_MASKED;
    variable->element_size = (uint8_t)(memory->element_size / 8);
    variable->elements = (uint8_t)memory->element_count;
    variable->lanes = head->avx.broadcast.mode ? broadcast_lanes[head->avx.broadcast.mode] : variable->elements;
}

/* The size of the elements that the signs in a vector register select, or 0 if the instruction has no such mask. */
static unsigned sign_masked_size(ZydisMnemonic mnemonic)
{
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_MASKMOVQ:
    case ZYDIS_MNEMONIC_MASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVDQU:
        return 1;
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
        return sizeof(int32_t);
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ:
        return sizeof(int64_t);
    default:
        return 0;
    }
}

static void describe_variable(const struct zydis_instruction *in, const ZydisDecodedOperand *memory,
                              struct instruction *out)
{
    const ZydisDecodedInstruction *head = &in->head;
    struct variable_access *variable = &out->variable;
    variable->kind = out->accesses[0].kind;
    variable->narrow = out->accesses[0].address.narrow;
    variable->mask_register = (uint8_t)(head->avx.mask.reg - ZYDIS_REGISTER_K0);
    if (head->meta.category == ZYDIS_CATEGORY_STRINGOP &&
        head->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)) {
        describe_string(out);
    } else if (memory->mem.type == ZYDIS_MEMOP_TYPE_VSIB) {
        describe_gather(in, memory, variable);
    } else if (moves_tile(head->mnemonic)) {
        describe_tile(in, out);
    } else if (sign_masked_size(head->mnemonic)) {
        variable->type = VARIABLE_MASKED;
        variable->element_size = (uint8_t)sign_masked_size(head->mnemonic);
        variable->elements = variable->lanes = (uint8_t)(out->accesses[0].size / variable->element_size);
        take_vector_mask(variable, &in->operands[1]);
    } else if (mask_limits_memory(head)) {
        describe_opmasked(head, memory, variable);
    } else {
        return;
    }
    out->summary.flags |= STREAM_VARIABLE;
    out->summary.access_count = 0;
}

void describe_accesses(const struct zydis_instruction *in, struct instruction *out)
{
    if (touches_no_data(&in->head))
        return;
    if (is_beyond_probes(in)) {
        out->summary.flags |= STREAM_UNMEASURED;
        return;
    }
    const ZydisDecodedOperand *memory = NULL;
    for (const ZydisDecodedOperand *operand = in->operands; operand < in->operands + in->head.operand_count;
         operand++) {
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || !operand->actions)
            continue;
        if ((operand->size < 8 && !moves_tile(in->head.mnemonic)) ||
            out->summary.access_count == MAX_INSTRUCTION_ACCESSES) {
            out->summary.flags |= STREAM_UNMEASURED;
            continue;
        }
        out->accesses[out->summary.access_count++] = read_operand(in, operand, out);
        memory = operand;
    }
    if (out->summary.access_count == 2 && out->accesses[0].kind & STREAM_WRITE) {
        struct memory_access write = out->accesses[0];
        out->accesses[0] = out->accesses[1];
        out->accesses[1] = write;
    }
    if (memory)
        describe_variable(in, memory, out);
}
