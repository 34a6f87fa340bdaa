#include "gpu/sass/attributes.h"

#include "gpu/sass/encoding.h"
#include "gpu/sass/rewrite.h"

enum {
    MAX_PARAMETER_BYTES = 32764,
    PARAMETER_SIZE_SHIFT = 18,
    PARAMETER_IN_BANK = 0x1f000, /* the rest of a parameter's last word */
    PARAMETER_WORDS = 3,
};

constexpr uint32_t UNBOUNDED_STACK = UINT32_MAX;

/* The attributes of a code section, or for 0 the module's. */
static struct vector *attributes_of(const struct extract *extract, size_t code)
{
    return &extract->sections[extract_find(extract, SHT_CUDA_INFO, code, 0)].contents;
}

static size_t kernel_code(const struct extract *extract)
{
    return cubin_code_section(extract->cubin, extract->kernel);
}

static bool next_of_kind(const struct vector *attributes, enum attribute_kind kind, struct attribute *attribute)
{
    while (attribute_next(attributes->bytes, attributes->size, attribute))
        if (attribute->head->kind == kind)
            return true;
    return false;
}

/* The value of one of the module's attributes that name a function. */
static uint32_t *kernel_value(const struct extract *extract, enum attribute_kind kind)
{
    for (struct attribute attribute = {0}; next_of_kind(attributes_of(extract, 0), kind, &attribute);)
        if (attribute.word_count == 2 && attribute.words[0] == extract->kernel)
            return &attribute.words[1];
    return NULL;
}

unsigned attributes_registers(const struct extract *extract)
{
    const uint32_t *count = kernel_value(extract, ATTRIBUTE_REGISTER_COUNT);
    return count ? *count : extract->sections[kernel_code(extract)].header.sh_info >> CODE_INFO_REGISTERS_SHIFT;
}

void attributes_set_registers(struct extract *extract, unsigned registers)
{
    uint32_t *count = kernel_value(extract, ATTRIBUTE_REGISTER_COUNT);
    if (count)
        *count = registers;
    uint32_t *info = &extract->sections[kernel_code(extract)].header.sh_info;
    if (*info >> CODE_INFO_REGISTERS_SHIFT)
        *info = (*info & ((1U << CODE_INFO_REGISTERS_SHIFT) - 1)) | registers << CODE_INFO_REGISTERS_SHIFT;
    struct attribute limit = {0};
    if (next_of_kind(attributes_of(extract, kernel_code(extract)), ATTRIBUTE_REGISTER_LIMIT, &limit) &&
        !limit.word_count && limit.head->value < registers)
        limit.head->value = registers;
}

void attributes_grow_stack(struct extract *extract, unsigned bytes)
{
    static const enum attribute_kind kinds[] = {ATTRIBUTE_FRAME_SIZE, ATTRIBUTE_MIN_STACK_SIZE,
                                                ATTRIBUTE_MAX_STACK_SIZE};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        uint32_t *size = kernel_value(extract, kinds[i]);
        if (size && *size != UNBOUNDED_STACK)
            *size += bytes;
    }
}

/* Returns the kind of attribute that describes them. */
static enum attribute_kind list_parameters(const struct vector *attributes, struct vector *parameters)
{
    enum attribute_kind kind = ATTRIBUTE_PARAMETER;
    for (struct attribute attribute = {0}; attribute_next(attributes->bytes, attributes->size, &attribute);) {
        bool large = attribute.head->kind == ATTRIBUTE_LARGE_PARAMETER;
        if ((!large && attribute.head->kind != ATTRIBUTE_PARAMETER) || attribute.word_count != PARAMETER_WORDS)
            continue;
        kind = attribute.head->kind;
        size_t ordinal = (uint16_t)attribute.words[1], count = VECTOR_COUNT(parameters, struct kernel_parameter);
        if (ordinal >= count &&
            !vector_append(parameters, NULL, (ordinal + 1 - count) * sizeof(struct kernel_parameter)))
            break;
        VECTOR_ITEMS(parameters, struct kernel_parameter)
        [ordinal] = (struct kernel_parameter){
            attribute.words[1] >> 16,
            large ? (uint16_t)attribute.words[2] : attribute.words[2] >> PARAMETER_SIZE_SHIFT,
        };
    }
    return kind;
}

static size_t section_symbol(const struct extract *extract, size_t section)
{
    for (size_t i = 1; i < extract->cubin->symbol_count; i++) {
        Elf64_Sym symbol = cubin_symbol(extract->cubin, i);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_SECTION && symbol.st_shndx == section)
            return i;
    }
    return 0;
}

static void append_attribute(struct vector *attributes, enum attribute_kind kind, const uint32_t *words, size_t count)
{
    VECTOR_PUSH(attributes, struct attribute_head, ATTRIBUTE_FORMAT_SIZED, kind, count * sizeof *words);
    vector_append(attributes, words, count * sizeof *words);
}

bool attributes_add_parameter(struct extract *extract, unsigned bytes, struct vector *parameters, unsigned *offset)
{
    enum { ATTRIBUTE_FORMAT_HALF = 3 };
    size_t code = kernel_code(extract), bank_section = extract_find_named(extract, ".nv.constant0", code);
    if (!bank_section || !extract_find(extract, SHT_CUDA_INFO, code, 0))
        return extract_refuse(extract, "its cubin does not describe its parameters");
    struct vector *attributes = attributes_of(extract, code), *bank = &extract->sections[bank_section].contents;
    enum attribute_kind kind = list_parameters(attributes, parameters);

    /* A kernel without parameters has a bank that ends where they would start. */
    struct attribute place = {0}, size = {0};
    bool has_place = next_of_kind(attributes, ATTRIBUTE_PARAMETER_BANK, &place) && place.word_count == 2;
    bool has_size = next_of_kind(attributes, ATTRIBUTE_PARAMETER_BYTES, &size) && !size.word_count;
    size_t start = has_place ? (uint16_t)place.words[1] : bank->size;
    vector_align(bank, sizeof(uint64_t));
    *offset = bank->size;
    size_t total = bank->size - start + bytes;
    if (start > bank->size || total > MAX_PARAMETER_BYTES)
        return extract_refuse(extract, "its parameters leave no room for the probes' own");
    vector_append(bank, NULL, bytes);
    struct kernel_parameter added = {*offset - start, bytes};
    uint32_t ordinal = VECTOR_COUNT(parameters, struct kernel_parameter), extent = start | total << 16;
    vector_append(parameters, &added, sizeof added);

    if (has_place)
        place.words[1] = extent;
    if (has_size)
        size.head->value = total;
    if (!has_place)
        append_attribute(attributes, ATTRIBUTE_PARAMETER_BANK,
                         (uint32_t[]){section_symbol(extract, bank_section), extent}, 2);
    if (!has_size)
        VECTOR_PUSH(attributes, struct attribute_head, ATTRIBUTE_FORMAT_HALF, ATTRIBUTE_PARAMETER_BYTES, total);
    uint32_t last_word = kind == ATTRIBUTE_LARGE_PARAMETER ? bytes : bytes << PARAMETER_SIZE_SHIFT | PARAMETER_IN_BANK;
    append_attribute(attributes, kind, (uint32_t[]){0, ordinal | added.offset << 16, last_word}, PARAMETER_WORDS);
    return true;
}

bool attributes_is_system_call(const struct extract *extract, size_t code, uint32_t offset)
{
    const struct vector *attributes = attributes_of(extract, code);
    for (struct attribute attribute = {0}; next_of_kind(attributes, ATTRIBUTE_SYSTEM_CALL_OFFSETS, &attribute);)
        for (size_t i = 0; i < attribute.word_count; i++)
            if (attribute.words[i] == offset)
                return true;
    return false;
}

void attributes_follow_moves(struct extract *extract, size_t code, const uint32_t *moved_to, size_t count)
{
    /* The words in each entry of a list, whose first is an instruction's offset. */
    static const uint8_t entry_words[UINT8_MAX + 1] = {
        [ATTRIBUTE_EXIT_OFFSETS] = 1,        [ATTRIBUTE_CACHE_MODE_OFFSETS] = 1, [ATTRIBUTE_SYSTEM_ATOMIC_OFFSETS] = 1,
        [ATTRIBUTE_HALF_ATOMIC_OFFSETS] = 1, [ATTRIBUTE_WARP_WIDE_OFFSETS] = 1,  [ATTRIBUTE_UNUSED_BYTE_OFFSETS] = 2,
        [ATTRIBUTE_BARRIER_OFFSETS] = 4,
    };
    const struct vector *attributes = attributes_of(extract, code);
    for (struct attribute attribute = {0}; attribute_next(attributes->bytes, attributes->size, &attribute);) {
        size_t step = entry_words[attribute.head->kind];
        for (size_t i = 0; step && i < attribute.word_count; i += step)
            if (attribute.words[i] / SASS_BYTES < count)
                attribute.words[i] = moved_to[attribute.words[i] / SASS_BYTES] * SASS_BYTES;
    }
}
