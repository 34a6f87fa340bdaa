#include "gpu/sass/extract.h"

#include <stdlib.h>
#include <string.h>

#include "gpu/sass/encoding.h"

enum { ADDRESS_BANK = 4, MAX_ALIGNMENT = 1 << 16 };

/* The relocations that put a variable's address, or half of it, somewhere. */
static const struct binding {
    uint32_t type;
    uint8_t at, from, bytes;
} bindings[] = {
    {2, 0, 0, 8},  /* R_CUDA_64 */
    {4, 0, 0, 8},  /* R_CUDA_G64 */
    {56, 4, 0, 4}, /* R_CUDA_ABS32_LO_32 */
    {57, 4, 4, 4}, /* R_CUDA_ABS32_HI_32 */
};

static const char function_pointers[] = "it takes the address of a separately compiled function";
static const char damaged[] = "its cubin is damaged";

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_relocations(const Elf64_Shdr *section)
{
    return section->sh_type == SHT_REL || section->sh_type == SHT_RELA;
}

size_t extract_relocation_size(const struct extract *extract, size_t section)
{
    const Elf64_Shdr *header = &extract->cubin->sections[section];
    return !is_relocations(header) ? 0 : header->sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
}

/* The section that this one describes or serves, or 0. */
static size_t owner_of(const struct cubin *cubin, size_t index)
{
    const Elf64_Shdr *section = &cubin->sections[index];
    bool links = section->sh_type != SHT_SYMTAB && section->sh_type != SHT_NOTE && !(section->sh_flags & SHF_EXECINSTR);
    return links && section->sh_info < cubin->section_count ? section->sh_info : 0;
}

size_t extract_find(const struct extract *extract, uint32_t type, size_t owner, size_t after)
{
    for (size_t i = after + 1; i < extract->cubin->section_count; i++)
        if (extract->sections[i].kept && extract->sections[i].header.sh_type == type &&
            owner_of(extract->cubin, i) == owner)
            return i;
    return 0;
}

size_t extract_find_named(const struct extract *extract, const char *prefix, size_t owner)
{
    for (size_t i = 1; i < extract->cubin->section_count; i++)
        if (extract->sections[i].kept && owner_of(extract->cubin, i) == owner &&
            has_prefix(cubin_section_name(extract->cubin, i), prefix))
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
        if (extract->sections[i].kept || owner_of(extract->cubin, i) != owner)
            continue;
        keep(extract, i);
        for (size_t j = 1; !is_relocations(&extract->sections[i].header) && j < extract->cubin->section_count; j++)
            if (!extract->sections[j].kept && owner_of(extract->cubin, j) == i)
                keep(extract, j);
    }
}

static bool is_variable_storage(const struct cubin *cubin, size_t section)
{
    return has_prefix(cubin_section_name(cubin, section), ".nv.global");
}

static void keep_module_sections(struct extract *extract)
{
    const struct cubin *cubin = extract->cubin;
    for (size_t i = 1; i < cubin->section_count; i++) {
        if (owner_of(cubin, i) || cubin->sections[i].sh_flags & SHF_EXECINSTR || extract->sections[i].kept)
            continue;
        const char *name = cubin_section_name(cubin, i);
        if (!has_prefix(name, ".debug") && !has_prefix(name, ".nv_debug") && !is_variable_storage(cubin, i)) {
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

static bool keep_callee(struct extract *extract, size_t caller, const Elf64_Rel *relocation)
{
    size_t symbol = ELF64_R_SYM(relocation->r_info), callee = cubin_code_section(extract->cubin, symbol);
    const struct vector *code = &extract->sections[caller].contents;
    if (!callee || callee == caller)
        return true;
    if (cubin_symbol(extract->cubin, symbol).st_other & STO_CUDA_ENTRY)
        return extract_refuse(extract, "it launches kernels from the device");
    if (relocation->r_offset / SASS_BYTES >= VECTOR_COUNT(code, struct sass))
        return extract_refuse(extract, damaged);
    /* A pointer to the probed copy could outlive the launch and be called without the probes' parameter. */
    if (sass_opcode(VECTOR_ITEMS(code, struct sass)[relocation->r_offset / SASS_BYTES]) != OP_CALL_ABSOLUTE)
        return extract_refuse(extract, function_pointers);
    if (!extract->sections[callee].kept)
        keep_function(extract, callee);
    return true;
}

bool extract_open(struct extract *extract, const struct cubin *cubin, size_t kernel)
{
    *extract = (struct extract){cubin, kernel, .sections = calloc(cubin->section_count, sizeof *extract->sections)};
    if (!extract->sections)
        return extract_refuse(extract, "memory ran out");
    keep_function(extract, cubin_code_section(cubin, kernel));
    keep_module_sections(extract);
    for (size_t f = 0; f < VECTOR_COUNT(&extract->functions, size_t); f++) {
        size_t caller = VECTOR_ITEMS(&extract->functions, size_t)[f];
        for (size_t i = 1; i < cubin->section_count; i++) {
            size_t entry = owner_of(cubin, i) == caller ? extract_relocation_size(extract, i) : 0;
            const struct vector *table = &extract->sections[i].contents;
            for (size_t at = 0; entry && at + entry <= table->size; at += entry)
                if (!keep_callee(extract, caller, (const Elf64_Rel *)(table->bytes + at)))
                    return false;
        }
    }
    bool failed = extract->functions.failed;
    for (size_t i = 1; i < cubin->section_count; i++)
        failed |= extract->sections[i].contents.failed;
    if (!extract->sections[cubin->symbol_table].kept)
        return extract_refuse(extract, damaged);
    return !failed || extract_refuse(extract, "memory ran out");
}

void extract_close(struct extract *extract)
{
    for (size_t i = 0; extract->sections && i < extract->cubin->section_count; i++)
        vector_free(&extract->sections[i].contents);
    free(extract->sections);
    vector_free(&extract->functions);
}

static bool is_cut(const struct extract *extract, size_t symbol)
{
    size_t section = cubin_symbol(extract->cubin, symbol).st_shndx;
    return section != SHN_UNDEF && section < extract->cubin->section_count && !extract->sections[section].kept;
}

static bool reads_address_entry(const struct extract *extract, uint64_t offset)
{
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

/* Does the work of a relocation whose symbol was cut. */
static bool bind(struct extract *extract, size_t target, const Elf64_Rela *relocation, bool has_addend,
                 variable_locator *locate, void *context)
{
    const struct cubin *cubin = extract->cubin;
    size_t symbol = ELF64_R_SYM(relocation->r_info);
    if (cubin_code_section(cubin, symbol))
        return !reads_address_entry(extract, relocation->r_offset) || extract_refuse(extract, function_pointers);

    const struct binding *binding = bindings, *end = bindings + sizeof bindings / sizeof *bindings;
    while (binding < end && binding->type != ELF64_R_TYPE(relocation->r_info))
        binding++;
    struct vector *contents = &extract->sections[target].contents;
    uint64_t address, addend = has_addend ? (uint64_t)relocation->r_addend : 0;
    if (binding == end || !is_variable_storage(cubin, cubin_symbol(cubin, symbol).st_shndx))
        return extract_refuse(extract, "its cubin refers to a variable in a way that memlens does not know");
    if (relocation->r_offset > contents->size || contents->size - relocation->r_offset < sizeof address)
        return extract_refuse(extract, damaged);
    if (!locate(context, cubin_symbol_name(cubin, symbol), &address))
        return extract_refuse(extract, "the driver would not say where one of its variables is");

    uint8_t *place = contents->bytes + relocation->r_offset + binding->at;
    if (!has_addend && binding->from == 0)
        memcpy(&addend, place, binding->bytes);
    address += addend;
    memcpy(place, (const uint8_t *)&address + binding->from, binding->bytes);
    return true;
}

bool extract_bind(struct extract *extract, variable_locator *locate, void *context)
{
    for (size_t i = 1; i < extract->cubin->section_count; i++) {
        struct vector *table = &extract->sections[i].contents;
        size_t entry = extract_relocation_size(extract, i), left = 0;
        for (size_t at = 0; entry && at + entry <= table->size; at += entry) {
            Elf64_Rela relocation = {0};
            memcpy(&relocation, table->bytes + at, entry);
            if (!is_cut(extract, ELF64_R_SYM(relocation.r_info))) {
                memcpy(table->bytes + left, &relocation, entry);
                left += entry;
            } else if (!bind(extract, owner_of(extract->cubin, i), &relocation, entry == sizeof relocation, locate,
                             context)) {
                return false;
            }
        }
        if (entry)
            table->size = left;
    }
    return true;
}

static void drop_attributes_of_cut(const struct extract *extract, struct vector *contents)
{
    struct vector left = {0};
    for (struct attribute attribute = {0}; attribute_next(contents->bytes, contents->size, &attribute);) {
        unsigned kind = attribute.head->kind;
        bool names_function = kind == ATTRIBUTE_REGISTER_COUNT || kind == ATTRIBUTE_FRAME_SIZE ||
                              kind == ATTRIBUTE_MIN_STACK_SIZE || kind == ATTRIBUTE_MAX_STACK_SIZE;
        if (!names_function || !attribute.word_count || !is_cut(extract, attribute.words[0]))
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
        if (!is_cut(extract, (uint32_t)pairs[i]))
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
        if (is_cut(extract, i))
            symbols[i] = (Elf64_Sym){.st_other = STV_INTERNAL};
        symbols[i].st_shndx = renumbered(extract, symbols[i].st_shndx);
    }
}

static void finish_section(struct extract *extract, size_t index)
{
    struct kept *section = &extract->sections[index];
    Elf64_Shdr *header = &section->header;
    size_t owner = owner_of(extract->cubin, index);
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
            return extract_refuse(extract, damaged);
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
