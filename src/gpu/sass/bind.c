#include "gpu/sass/bind.h"

#include "gpu/sass/encoding.h"
#include "gpu/sass/pointers.h"

enum { ADDRESS_BANK = 4 };

/* The relocations that put an address, or half of it, somewhere. */
static const struct binding {
    uint32_t type;
    uint8_t at, from, bytes;
} bindings[] = {
    {R_CUDA_64, 0, 0, 8},
    {R_CUDA_G64, 0, 0, 8},
    {R_CUDA_ABS32_LO_32, 4, 0, 4},
    {R_CUDA_ABS32_HI_32, 4, 4, 4},
};

static const char function_pointers[] = "it takes the address of a separately compiled function that no variable "
                                        "points to at first (--engine sanitizer covers that)";

/* Whether the kernel may use what lies at an offset of a section. Its __constant__ variables come from the original. */
static bool is_used(const struct extract *extract, size_t section, uint64_t offset)
{
    if (strcmp(cubin_section_name(extract->cubin, section), CONSTANT_VARIABLES_SECTION) == 0)
        return false;
    if (extract->calls_through_pointers || extract->cubin->sections[section].sh_flags & SHF_EXECINSTR)
        return true;
    for (size_t f = 0; f < VECTOR_COUNT(&extract->functions, size_t); f++) {
        const struct vector *code = &extract->sections[VECTOR_ITEMS(&extract->functions, size_t)[f]].contents;
        for (size_t i = 0; i < VECTOR_COUNT(code, struct sass); i++) {
            struct sass instruction = VECTOR_ITEMS(code, struct sass)[i];
            if (sass_reads_bank(instruction, ADDRESS_BANK) && sass_get(instruction, F_CONSTANT_OFFSET) == offset)
                return true;
        }
    }
    return false;
}

/* Does the work of a relocation that must lead to the original module. */
static bool bind(struct extract *extract, size_t target, const Elf64_Rela *relocation, bool has_addend,
                 const struct original *original)
{
    const struct cubin *cubin = extract->cubin;
    size_t symbol = ELF64_R_SYM(relocation->r_info);
    bool is_function = cubin_code_section(cubin, symbol) != 0;
    uint64_t address = is_function ? pointers_address_of(original->functions, symbol) : 0;
    if (is_function && !address)
        return !is_used(extract, target, relocation->r_offset) || extract_refuse(extract, function_pointers);

    const struct binding *binding = bindings, *end = bindings + sizeof bindings / sizeof *bindings;
    while (binding < end && binding->type != ELF64_R_TYPE(relocation->r_info))
        binding++;
    struct vector *contents = &extract->sections[target].contents;
    uint64_t addend = has_addend ? (uint64_t)relocation->r_addend : 0;
    if (binding == end || !(is_function || extract_is_variable_storage(cubin, cubin_symbol(cubin, symbol).st_shndx)))
        return extract_refuse(extract, "its cubin refers to a variable in a way that memlens does not know");
    if (relocation->r_offset > contents->size || contents->size - relocation->r_offset < sizeof address)
        return extract_refuse(extract, EXTRACT_DAMAGED);
    if (!is_function && !original->locate(original->context, cubin_symbol_name(cubin, symbol), &address))
        return extract_refuse(extract, "the driver would not say where one of its variables is");

    uint8_t *place = contents->bytes + relocation->r_offset + binding->at;
    if (!has_addend && binding->from == 0)
        memcpy(&addend, place, binding->bytes);
    address += addend;
    memcpy(place, (const uint8_t *)&address + binding->from, binding->bytes);
    return true;
}

bool bind_extract(struct extract *extract, const struct original *original)
{
    for (size_t i = 1; i < extract->cubin->section_count; i++) {
        struct vector *table = &extract->sections[i].contents;
        size_t entry = cubin_relocation_size(&extract->cubin->sections[i]), left = 0;
        for (size_t at = 0; entry && at + entry <= table->size; at += entry) {
            Elf64_Rela relocation = {0};
            memcpy(&relocation, table->bytes + at, entry);
            if (!extract_is_cut(extract, ELF64_R_SYM(relocation.r_info)) &&
                extract_reference(extract, extract_owner(extract->cubin, i), &relocation) != TAKES_ADDRESS) {
                memcpy(table->bytes + left, &relocation, entry);
                left += entry;
            } else if (!bind(extract, extract_owner(extract->cubin, i), &relocation, entry == sizeof relocation,
                             original)) {
                return false;
            }
        }
        if (entry)
            table->size = left;
    }
    return true;
}
