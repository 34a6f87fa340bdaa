#include "gpu/sass/pointers.h"

#include <string.h>

#define VIRTUAL_TABLE_PREFIX "_ZTV"

static size_t variable_at(const struct cubin *cubin, size_t section, uint64_t offset)
{
    for (size_t i = 1; i < cubin->symbol_count; i++) {
        Elf64_Sym symbol = cubin_symbol(cubin, i);
        if (symbol.st_shndx == section && ELF64_ST_TYPE(symbol.st_info) != STT_SECTION &&
            offset - symbol.st_value < symbol.st_size)
            return i;
    }
    return 0;
}

static void add_pointer(const struct cubin *cubin, size_t section, const Elf64_Rela *relocation,
                        struct vector *pointers)
{
    size_t function = ELF64_R_SYM(relocation->r_info);
    Elf64_Sym symbol = cubin_symbol(cubin, function);
    if (ELF64_R_TYPE(relocation->r_info) != R_CUDA_64 || relocation->r_addend || symbol.st_value ||
        symbol.st_other & STO_CUDA_ENTRY || !cubin_code_section(cubin, function))
        return;
    size_t variable = variable_at(cubin, section, relocation->r_offset);
    if (variable)
        VECTOR_PUSH(pointers, struct function_pointer, function, variable,
                    relocation->r_offset - cubin_symbol(cubin, variable).st_value,
                    cubin_has_prefix(cubin_symbol_name(cubin, variable), VIRTUAL_TABLE_PREFIX));
}

void pointers_list(const struct cubin *cubin, struct vector *pointers)
{
    for (const Elf64_Shdr *table = cubin->sections; table < cubin->sections + cubin->section_count; table++) {
        size_t entry = cubin_relocation_size(table);
        const char *target = entry ? cubin_section_name(cubin, table->sh_info) : "";
        if (!cubin_has_prefix(target, GLOBAL_VARIABLES_SECTION) && strcmp(target, CONSTANT_VARIABLES_SECTION) != 0)
            continue;
        for (size_t at = 0; at + entry <= table->sh_size; at += entry) {
            Elf64_Rela relocation = {0};
            add_pointer(cubin, table->sh_info, memcpy(&relocation, cubin->bytes + table->sh_offset + at, entry),
                        pointers);
        }
    }
}

uint64_t pointers_address_of(const struct vector *addresses, size_t function)
{
    if (addresses)
        VECTOR_EACH (struct function_address, known, addresses)
            if (known->function == function)
                return known->address;
    return 0;
}
