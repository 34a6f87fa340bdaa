#include "gpu/sass/cubin.h"

#include <stdlib.h>
#include <string.h>

enum {
    ABI_WITH_ARCHITECTURE_IN_SECOND_BYTE = 8,
    SHT_CUDA_GLOBAL = SHT_LOPROC + 7,
    SHT_CUDA_LOCAL = SHT_LOPROC + 9,
    SHT_CUDA_SHARED = SHT_LOPROC + 10,
    SHT_CUDA_RESERVED_SHARED = SHT_LOPROC + 0x15
};

static bool within(const struct cubin *cubin, uint64_t offset, uint64_t size)
{
    return offset <= cubin->size && size <= cubin->size - offset;
}

bool cubin_has_contents(const Elf64_Shdr *section)
{
    return section->sh_type != SHT_NULL && section->sh_type != SHT_NOBITS && section->sh_type != SHT_CUDA_GLOBAL &&
           section->sh_type != SHT_CUDA_LOCAL && section->sh_type != SHT_CUDA_SHARED &&
           section->sh_type != SHT_CUDA_RESERVED_SHARED;
}

static bool check_sections(struct cubin *cubin)
{
    for (size_t i = 0; i < cubin->section_count; i++) {
        const Elf64_Shdr *section = &cubin->sections[i];
        if (cubin_has_contents(section) && !within(cubin, section->sh_offset, section->sh_size))
            return false;
        if (section->sh_type == SHT_SYMTAB && !cubin->symbol_table) {
            cubin->symbol_table = i;
            cubin->symbol_count = section->sh_size / sizeof(Elf64_Sym);
        }
    }
    return cubin->symbol_table != 0;
}

bool cubin_open(struct cubin *cubin, const void *bytes, size_t size)
{
    *cubin = (struct cubin){.bytes = bytes, .size = size};
    if (size < sizeof cubin->header)
        return false;
    const Elf64_Ehdr *header = memcpy(&cubin->header, bytes, sizeof cubin->header);
    size_t table_size = header->e_shnum * sizeof(Elf64_Shdr);
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_machine != EM_CUDA || !table_size || !within(cubin, header->e_shoff, table_size) ||
        !(cubin->sections = malloc(table_size)))
        return false;
    memcpy(cubin->sections, cubin->bytes + header->e_shoff, table_size);
    cubin->section_count = header->e_shnum;
    if (check_sections(cubin))
        return true;
    cubin_close(cubin);
    return false;
}

void cubin_close(struct cubin *cubin)
{
    free(cubin->sections);
    *cubin = (struct cubin){0};
}

unsigned cubin_architecture(const struct cubin *cubin)
{
    bool newer = cubin->header.e_ident[EI_ABIVERSION] >= ABI_WITH_ARCHITECTURE_IN_SECOND_BYTE;
    return (cubin->header.e_flags >> (newer ? 8 : 0)) & 0xff;
}

static const char *string_at(const struct cubin *cubin, size_t table, size_t offset)
{
    if (table >= cubin->section_count || cubin->sections[table].sh_type != SHT_STRTAB)
        return "";
    const char *strings = (const char *)cubin->bytes + cubin->sections[table].sh_offset;
    size_t size = cubin->sections[table].sh_size;
    return offset < size && (!strings[size - 1] || memchr(strings + offset, '\0', size - offset)) ? strings + offset
                                                                                                  : "";
}

const char *cubin_section_name(const struct cubin *cubin, size_t section)
{
    return section < cubin->section_count ? string_at(cubin, cubin->header.e_shstrndx, cubin->sections[section].sh_name)
                                          : "";
}

Elf64_Sym cubin_symbol(const struct cubin *cubin, size_t index)
{
    Elf64_Sym symbol = {0};
    if (index < cubin->symbol_count)
        memcpy(&symbol, cubin->bytes + cubin->sections[cubin->symbol_table].sh_offset + index * sizeof symbol,
               sizeof symbol);
    return symbol;
}

const char *cubin_symbol_name(const struct cubin *cubin, size_t index)
{
    return string_at(cubin, cubin->sections[cubin->symbol_table].sh_link, cubin_symbol(cubin, index).st_name);
}

size_t cubin_code_section(const struct cubin *cubin, size_t symbol)
{
    Elf64_Sym function = cubin_symbol(cubin, symbol);
    bool is_code = ELF64_ST_TYPE(function.st_info) == STT_FUNC && function.st_shndx < cubin->section_count &&
                   cubin->sections[function.st_shndx].sh_type == SHT_PROGBITS &&
                   cubin->sections[function.st_shndx].sh_flags & SHF_EXECINSTR;
    return is_code ? function.st_shndx : 0;
}

size_t cubin_relocation_size(const Elf64_Shdr *section)
{
    return section->sh_type == SHT_REL ? sizeof(Elf64_Rel) : section->sh_type == SHT_RELA ? sizeof(Elf64_Rela) : 0;
}

size_t cubin_find_function(const struct cubin *cubin, const char *name)
{
    for (size_t i = 1; i < cubin->symbol_count; i++)
        if (cubin_code_section(cubin, i) && strcmp(cubin_symbol_name(cubin, i), name) == 0)
            return i;
    return 0;
}

size_t cubin_find_kernel(const struct cubin *cubin, const char *name)
{
    size_t function = cubin_find_function(cubin, name);
    return cubin_symbol(cubin, function).st_other & STO_CUDA_ENTRY ? function : 0;
}

bool attribute_next(uint8_t *bytes, size_t size, struct attribute *attribute)
{
    size_t at = attribute->head ? (size_t)((uint8_t *)(attribute->words + attribute->word_count) - bytes) : 0;
    if (at > size || size - at < sizeof *attribute->head)
        return false;
    struct attribute_head *head = (struct attribute_head *)(bytes + at);
    size_t payload = head->format == ATTRIBUTE_FORMAT_SIZED ? head->value : 0;
    *attribute = (struct attribute){head, (uint32_t *)(head + 1), (payload + 3) / sizeof(uint32_t)};
    return attribute->word_count * sizeof(uint32_t) <= size - at - sizeof *head;
}
