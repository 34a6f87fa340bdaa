#include "gpu/sass/extract.h"

#include <stdlib.h>
#include <string.h>

#include "gpu/sass/encoding.h"

enum { MAX_ALIGNMENT = 1 << 16 };

size_t extract_owner(const struct cubin *cubin, size_t index)
{
    const Elf64_Shdr *section = &cubin->sections[index];
    bool links = section->sh_type != SHT_SYMTAB && section->sh_type != SHT_NOTE && !(section->sh_flags & SHF_EXECINSTR);
    return links && section->sh_info < cubin->section_count ? section->sh_info : 0;
}

size_t extract_find(const struct extract *extract, uint32_t type, size_t owner, size_t after)
{
    for (size_t i = after + 1; i < extract->cubin->section_count; i++)
        if (extract->sections[i].kept && extract->sections[i].header.sh_type == type &&
            extract_owner(extract->cubin, i) == owner)
            return i;
    return 0;
}

size_t extract_find_named(const struct extract *extract, const char *prefix, size_t owner)
{
    for (size_t i = 1; i < extract->cubin->section_count; i++)
        if (extract->sections[i].kept && extract_owner(extract->cubin, i) == owner &&
            cubin_has_prefix(cubin_section_name(extract->cubin, i), prefix))
            return i;
    return 0;
}

static void keep(struct extract *extract, size_t index)
{
    struct kept *section = &extract->sections[index];
    *section = (struct kept){.kept = true, .header = extract->cubin->sections[index]};
    if (cubin_has_contents(&section->header))
        vector_append(&section->contents, extract->cubin->bytes + section->header.sh_offset, section->header.sh_size);
}

/* Keeps what belongs to a kept section, such as a function's attributes and their relocations. */
static void keep_dependents(struct extract *extract, size_t owner)
{
    for (size_t i = 1; i < extract->cubin->section_count; i++) {
        if (extract->sections[i].kept || extract_owner(extract->cubin, i) != owner)
            continue;
        keep(extract, i);
        for (size_t j = 1; !cubin_relocation_size(&extract->sections[i].header) && j < extract->cubin->section_count;
             j++)
            if (!extract->sections[j].kept && extract_owner(extract->cubin, j) == i)
                keep(extract, j);
    }
}

bool extract_is_variable_storage(const struct cubin *cubin, size_t section)
{
    return cubin_has_prefix(cubin_section_name(cubin, section), GLOBAL_VARIABLES_SECTION);
}

static void keep_module_sections(struct extract *extract)
{
    const struct cubin *cubin = extract->cubin;
    for (size_t i = 1; i < cubin->section_count; i++) {
        if (extract_owner(cubin, i) || cubin->sections[i].sh_flags & SHF_EXECINSTR || extract->sections[i].kept)
            continue;
        const char *name = cubin_section_name(cubin, i);
        if (!cubin_has_prefix(name, ".debug") && !cubin_has_prefix(name, ".nv_debug") &&
            !extract_is_variable_storage(cubin, i)) {
            keep(extract, i);
            keep_dependents(extract, i);
        }
    }
}

static void keep_function(struct extract *extract, size_t code)
{
    keep(extract, code);
    keep_dependents(extract, code);
    VECTOR_PUSH(&extract->functions, size_t, code);
}

enum reference extract_reference(const struct extract *extract, size_t code, const Elf64_Rela *relocation)
{
    size_t symbol = ELF64_R_SYM(relocation->r_info), named = cubin_code_section(extract->cubin, symbol);
    const struct vector *contents = &extract->sections[code].contents;
    size_t index = relocation->r_offset / SASS_BYTES;
    if (!named || !(extract->cubin->sections[code].sh_flags & SHF_EXECINSTR))
        return NO_REFERENCE;
    if (index < VECTOR_COUNT(contents, struct sass) &&
        sass_opcode(VECTOR_ITEMS(contents, struct sass)[index]) == OP_CALL_ABSOLUTE)
        return CALLS;
    bool is_return_address = named == code && (relocation->r_addend || cubin_symbol(extract->cubin, symbol).st_value);
    return is_return_address ? NO_REFERENCE : TAKES_ADDRESS;
}

static bool keep_callees(struct extract *extract, size_t caller)
{
    const struct cubin *cubin = extract->cubin;
    for (size_t i = 1; i < cubin->section_count; i++) {
        size_t entry = extract_owner(cubin, i) == caller ? cubin_relocation_size(&cubin->sections[i]) : 0;
        const struct vector table = extract->sections[i].contents;
        for (size_t at = 0; entry && at + entry <= table.size; at += entry) {
            Elf64_Rela relocation = {0};
            enum reference reference = extract_reference(extract, caller, memcpy(&relocation, table.bytes + at, entry));
            size_t symbol = ELF64_R_SYM(relocation.r_info), callee = cubin_code_section(cubin, symbol);
            if (reference != NO_REFERENCE && cubin_symbol(cubin, symbol).st_other & STO_CUDA_ENTRY)
                return extract_refuse(extract, "it launches kernels from the device");
            if (reference == CALLS && !extract->sections[callee].kept)
                keep_function(extract, callee);
        }
    }
    return true;
}

bool extract_add_function(struct extract *extract, size_t symbol)
{
    size_t code = cubin_code_section(extract->cubin, symbol), f = VECTOR_COUNT(&extract->functions, size_t);
    if (!extract->sections[code].kept)
        keep_function(extract, code);
    for (; f < VECTOR_COUNT(&extract->functions, size_t); f++)
        if (!keep_callees(extract, VECTOR_ITEMS(&extract->functions, size_t)[f]))
            return false;
    bool failed = extract->functions.failed;
    for (size_t i = 1; i < extract->cubin->section_count; i++)
        failed |= extract->sections[i].contents.failed;
    return !failed || extract_refuse(extract, "memory ran out");
}

bool extract_open(struct extract *extract, const struct cubin *cubin, size_t kernel)
{
    *extract = (struct extract){cubin, kernel, .sections = calloc(cubin->section_count, sizeof *extract->sections)};
    if (!extract->sections)
        return extract_refuse(extract, "memory ran out");
    keep_module_sections(extract);
    return extract_add_function(extract, kernel) &&
           (extract->sections[cubin->symbol_table].kept || extract_refuse(extract, EXTRACT_DAMAGED));
}

void extract_close(struct extract *extract)
{
    for (size_t i = 0; extract->sections && i < extract->cubin->section_count; i++)
        vector_free(&extract->sections[i].contents);
    free(extract->sections);
    vector_free(&extract->functions);
}

bool extract_is_cut(const struct extract *extract, size_t symbol)
{
    size_t section = cubin_symbol(extract->cubin, symbol).st_shndx;
    return section != SHN_UNDEF && section < extract->cubin->section_count && !extract->sections[section].kept;
}

static void drop_attributes_of_cut(const struct extract *extract, struct vector *contents)
{
    struct vector left = {0};
    for (struct attribute attribute = {0}; attribute_next(contents->bytes, contents->size, &attribute);) {
        unsigned kind = attribute.head->kind;
        bool names_function = kind == ATTRIBUTE_REGISTER_COUNT || kind == ATTRIBUTE_FRAME_SIZE ||
                              kind == ATTRIBUTE_MIN_STACK_SIZE || kind == ATTRIBUTE_MAX_STACK_SIZE;
        if (!names_function || !attribute.word_count || !extract_is_cut(extract, attribute.words[0]))
            vector_append(&left, attribute.head, sizeof *attribute.head + attribute.word_count * sizeof(uint32_t));
    }
    vector_free(contents);
    *contents = left;
}

/* Call graphs and prototypes are pairs of words, of which the first is a symbol. */
static void drop_pairs_of_cut(const struct extract *extract, struct vector *contents)
{
    uint64_t *pairs = VECTOR_ITEMS(contents, uint64_t);
    size_t left = 0;
    for (size_t i = 0; i < VECTOR_COUNT(contents, uint64_t); i++)
        if (!extract_is_cut(extract, (uint32_t)pairs[i]))
            pairs[left++] = pairs[i];
    contents->size = left * sizeof *pairs;
}

static uint32_t renumbered(const struct extract *extract, uint32_t section)
{
    return section < extract->cubin->section_count ? extract->sections[section].new_index : section;
}

static void renumber_symbols(const struct extract *extract, struct vector *contents)
{
    Elf64_Sym *symbols = VECTOR_ITEMS(contents, Elf64_Sym);
    for (size_t i = 0; i < VECTOR_COUNT(contents, Elf64_Sym); i++) {
        if (extract_is_cut(extract, i))
            symbols[i] = (Elf64_Sym){.st_other = STV_INTERNAL};
        symbols[i].st_shndx = renumbered(extract, symbols[i].st_shndx);
    }
}

static void finish_section(struct extract *extract, size_t index)
{
    struct kept *section = &extract->sections[index];
    Elf64_Shdr *header = &section->header;
    size_t owner = extract_owner(extract->cubin, index);
    if (header->sh_type == SHT_CUDA_INFO && !owner)
        drop_attributes_of_cut(extract, &section->contents);
    else if (header->sh_type == SHT_CUDA_CALLGRAPH || header->sh_type == SHT_CUDA_PROTOTYPE)
        drop_pairs_of_cut(extract, &section->contents);
    else if (header->sh_type == SHT_SYMTAB)
        renumber_symbols(extract, &section->contents);
    if (owner || header->sh_type == SHT_NOTE)
        header->sh_info = renumbered(extract, header->sh_info);
    header->sh_link = renumbered(extract, header->sh_link);
    if (cubin_has_contents(header))
        header->sh_size = section->contents.size;
}

bool extract_write(struct extract *extract, struct vector *image)
{
    const struct cubin *cubin = extract->cubin;
    Elf64_Ehdr header = cubin->header;
    header.e_shnum = 1;
    for (size_t i = 1; i < cubin->section_count; i++)
        if (extract->sections[i].kept)
            extract->sections[i].new_index = header.e_shnum++;

    vector_append(image, NULL, sizeof header);
    for (size_t i = 1; i < cubin->section_count; i++) {
        struct kept *section = &extract->sections[i];
        if (!section->kept)
            continue;
        if (section->header.sh_addralign > MAX_ALIGNMENT)
            return extract_refuse(extract, EXTRACT_DAMAGED);
        finish_section(extract, i);
        vector_align(image,
                     section->header.sh_addralign > sizeof(uint64_t) ? section->header.sh_addralign : sizeof(uint64_t));
        section->header.sh_offset = image->size;
        vector_append(image, section->contents.bytes, section->contents.size);
        image->failed |= section->contents.failed;
    }

    /* The driver goes by sections, so there are no program headers. */
    vector_align(image, sizeof(uint64_t));
    header.e_shoff = image->size;
    header.e_shstrndx = renumbered(extract, header.e_shstrndx);
    header.e_phoff = header.e_phnum = 0;
    vector_append(image, NULL, sizeof(Elf64_Shdr));
    for (size_t i = 1; i < cubin->section_count; i++)
        if (extract->sections[i].kept)
            vector_append(image, &extract->sections[i].header, sizeof(Elf64_Shdr));
    if (image->failed)
        return extract_refuse(extract, "memory ran out");
    memcpy(image->bytes, &header, sizeof header);
    return true;
}

Elf64_Rel *extract_next_relocation(const struct extract *extract, size_t code, size_t *section, size_t *at)
{
    for (; *section < extract->cubin->section_count; ++*section, *at = 0) {
        const struct kept *table = &extract->sections[*section];
        size_t entry = table->kept && table->header.sh_info == code ? cubin_relocation_size(&table->header) : 0;
        if (entry && *at + entry <= table->contents.size) {
            *at += entry;
            return (Elf64_Rel *)(table->contents.bytes + *at - entry);
        }
    }
    return NULL;
}
