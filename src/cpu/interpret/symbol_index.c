#include "cpu/interpret/symbol_index.h"

#include <dwarf.h>
#include <string.h>

struct candidate {
    uint64_t address, size;
    const char *name; /* NULL for a function that only the unwind table knows */
    int rank;         /* among aliases; the lowest names the function */
};

struct index_builder {
    struct symbol_index head;
    GArray *functions, *lines;
    GString *strings;
    GHashTable *files; /* string offsets by path */
};

static uint32_t add_string(struct index_builder *builder, const char *text, size_t length)
{
    uint32_t offset = (uint32_t)builder->strings->len;
    g_string_append_c(g_string_append_len(builder->strings, text, (gssize)length), '\0');
    return offset;
}

static bool is_code(const struct index_builder *builder, uint64_t address)
{
    for (int i = 0; i < SYMBOL_INDEX_SEGMENTS; i++)
        if (address - builder->head.segments[i].address < builder->head.segments[i].size)
            return true;
    return false;
}

/* A stripped file still has the start of every function, in the search table of .eh_frame_hdr. */
static void add_unwind_starts(GArray *candidates, Elf *elf, const GElf_Phdr *segment)
{
    static const uint8_t usual_head[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                         DW_EH_PE_datarel | DW_EH_PE_sdata4};
    enum { HEAD_WORDS = 3, COUNT_WORD = 2 };
    Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_WORD);
    if (!data || data->d_size < HEAD_WORDS * sizeof(int32_t) || memcmp(data->d_buf, usual_head, sizeof usual_head) != 0)
        return;
    const int32_t *words = data->d_buf;
    size_t count = MIN((uint32_t)words[COUNT_WORD], (data->d_size / sizeof *words - HEAD_WORDS) / 2);
    for (size_t i = 0; i < count; i++) {
        struct candidate start = {.address = segment->p_vaddr + (uint64_t)words[HEAD_WORDS + 2 * i], .rank = INT_MAX};
        g_array_append_val(candidates, start);
    }
}

static void read_segments(struct index_builder *builder, Elf *elf, GArray *candidates)
{
    GElf_Phdr segment;
    for (int i = 0, kept = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_GNU_EH_FRAME)
            add_unwind_starts(candidates, elf, &segment);
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && kept < SYMBOL_INDEX_SEGMENTS) {
            builder->head.segments[kept].offset = segment.p_offset;
            builder->head.segments[kept].size = segment.p_filesz;
            builder->head.segments[kept++].address = segment.p_vaddr;
        }
    }
}

static void read_symbols(struct index_builder *builder, Dwfl_Module *module, GArray *candidates)
{
    enum { UNSIZED = 1 << 20, LOCAL = 1 << 16, PER_UNDERSCORE = 1 << 10 };
    int count = dwfl_module_getsymtab(module);
    for (int i = 0; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word section;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &address, &section, NULL, NULL);
        int type = name ? GELF_ST_TYPE(symbol.st_info) : STT_OBJECT;
        if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || !*name || section == SHN_UNDEF ||
            !is_code(builder, address))
            continue;
        /* Of `malloc` and `__libc_malloc`, users know the plain one. */
        int rank = (symbol.st_size ? 0 : UNSIZED) + (GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? LOCAL : 0) +
                   (int)MIN(strspn(name, "_"), 8) * PER_UNDERSCORE + (int)strnlen(name, PER_UNDERSCORE - 1);
        g_array_append_val(candidates, ((struct candidate){address, symbol.st_size, name, rank}));
    }
}

static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *left = a, *right = b;
    return left->address != right->address ? (left->address > right->address ? 1 : -1)
                                           : (left->rank > right->rank) - (left->rank < right->rank);
}

static void add_functions(struct index_builder *builder, GArray *candidates)
{
    g_array_sort(candidates, compare_candidates);
    uint64_t end = 0; /* of the last function that has a size */
    bool open = false;
    for (guint i = 0; i < candidates->len; i++) {
        const struct candidate *next = &g_array_index(candidates, struct candidate, i);
        if ((i > 0 && next->address == next[-1].address) || (next->address < end && !next->size))
            continue;
        if (open && end < next->address)
            g_array_append_val(builder->functions, ((struct symbol_entry){.address = end}));
        uint32_t name = next->name ? add_string(builder, next->name, strcspn(next->name, "@")) : 0;
        g_array_append_val(builder->functions, ((struct symbol_entry){next->address, name, 1}));
        open = next->size > 0;
        end = next->address + next->size;
    }
    if (open)
        g_array_append_val(builder->functions, ((struct symbol_entry){.address = end}));
}

char *symbol_source_path(Dwarf_Die *unit, const char *name)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    /* Distributions build with relative folders, which lead nowhere on this machine. */
    if (g_path_is_absolute(name) || (folder && g_path_is_absolute(folder)))
        return g_canonicalize_filename(name, g_path_is_absolute(name) ? NULL : folder);
    return g_strdup(name);
}

static uint32_t add_file(struct index_builder *builder, Dwarf_Die *unit, const char *name)
{
    g_autofree char *path = symbol_source_path(unit, name);
    uint32_t offset = GPOINTER_TO_UINT(g_hash_table_lookup(builder->files, path));
    if (!offset) {
        offset = add_string(builder, path, strlen(path));
        g_hash_table_insert(builder->files, g_steal_pointer(&path), GUINT_TO_POINTER(offset));
    }
    return offset;
}

static void add_unit_lines(struct index_builder *builder, Dwarf_Die *unit, Dwarf_Addr bias)
{
    Dwarf_Lines *lines;
    size_t count;
    if (dwarf_getsrclines(unit, &lines, &count) != 0)
        return;
    g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL); /* by libdw's own string */
    guint first = builder->lines->len;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        const char *name = dwarf_linesrc(line, NULL, NULL);
        struct symbol_entry entry = {0};
        int number;
        bool ends;
        if (!name || dwarf_lineaddr(line, &entry.address) || dwarf_lineno(line, &number) ||
            dwarf_lineendsequence(line, &ends) || !is_code(builder, (entry.address += bias) - ends))
            continue;
        if (!ends && number > 0) {
            if (!g_hash_table_contains(files, name))
                g_hash_table_insert(files, (void *)name, GUINT_TO_POINTER(add_file(builder, unit, name)));
            entry.string = GPOINTER_TO_UINT(g_hash_table_lookup(files, name));
            entry.number = (uint32_t)number;
        }
        /* Of several rows at one address the last counts, as in addr2line. */
        struct symbol_entry *last = builder->lines->len > first
                                        ? &g_array_index(builder->lines, struct symbol_entry, builder->lines->len - 1)
                                        : NULL;
        if (last && last->address == entry.address)
            *last = entry;
        else if (!last || last->string != entry.string || last->number != entry.number)
            g_array_append_val(builder->lines, entry);
    }
}

/* One unit's end gives way to another's start at the same address. */
static int compare_lines(const void *a, const void *b)
{
    const struct symbol_entry *left = a, *right = b;
    return left->address != right->address ? (left->address > right->address ? 1 : -1)
                                           : (left->number != 0) - (right->number != 0);
}

static void add_lines(struct index_builder *builder, Dwfl_Module *module)
{
    Dwarf_Addr bias;
    Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
    Dwarf_Die unit;
    uint8_t type;
    for (Dwarf_CU *at = NULL; dwarf && dwarf_get_units(dwarf, at, &at, NULL, &type, &unit, NULL) == 0;)
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            add_unit_lines(builder, &unit, bias);
    g_array_sort(builder->lines, compare_lines);
}

GBytes *symbol_index_build(Dwfl_Module *module, uint64_t stamp, bool with_lines)
{
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct symbol_entry));
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct symbol_entry));
    g_autoptr(GString) strings = g_string_new_len("", 1);
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct index_builder builder = {{.stamp = stamp}, functions, lines, strings, files};
    memcpy(builder.head.magic, SYMBOL_INDEX_MAGIC, sizeof builder.head.magic);

    GElf_Addr bias;
    read_segments(&builder, dwfl_module_getelf(module, &bias), candidates);
    read_symbols(&builder, module, candidates);
    add_functions(&builder, candidates);
    if (with_lines)
        add_lines(&builder, module);

    builder.head.function_count = functions->len;
    builder.head.line_count = lines->len;
    builder.head.string_bytes = strings->len;
    GByteArray *bytes = g_byte_array_new();
    g_byte_array_append(bytes, (const guint8 *)&builder.head, sizeof builder.head);
    g_byte_array_append(bytes, (const guint8 *)functions->data, functions->len * sizeof(struct symbol_entry));
    g_byte_array_append(bytes, (const guint8 *)lines->data, lines->len * sizeof(struct symbol_entry));
    g_byte_array_append(bytes, (const guint8 *)strings->str, (guint)strings->len);
    return g_byte_array_free_to_bytes(bytes);
}
