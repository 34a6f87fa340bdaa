/*
 * Reading the C library's DWARF takes longer than running a small program, so an index that was slow to make is kept
 * in the user's cache folder, one for each path. A file with very many lines is not indexed at all: libdw reads just
 * the units that are asked about.
 */
#include "cpu/interpret/symbols.h"

#include <string.h>
#include <unistd.h>

#include "cpu/interpret/symbol_index.h"
#include "cpu/records.h"

#define DEBUG_ROOT "/usr/lib/debug"

enum { WORTH_KEEPING_ENTRIES = 4096, MAX_INDEXED_DWARF_BYTES = 256 << 20 };

struct table {
    const struct symbol_entry *entries;
    size_t count;
    size_t last; /* the entry found last */
};

struct unit_range {
    struct symbol_entry start;
    uint64_t end;
    Dwarf_Die unit;
};

struct symbols {
    GBytes *bytes;
    const struct symbol_index *index;
    struct table functions, lines;
    const char *strings;

    /* Only where lines are read on demand. */
    Dwfl *dwfl;
    Dwarf_Addr bias;
    GArray *units;     /* of struct unit_range, by address */
    GHashTable *paths; /* interned, by libdw's own string */
};

static bool adopt_index(struct symbols *symbols, GBytes *bytes, uint64_t stamp)
{
    size_t size;
    const struct symbol_index *index = g_bytes_get_data(bytes, &size);
    if (size <= sizeof *index || memcmp(index->magic, SYMBOL_INDEX_MAGIC, sizeof index->magic) != 0 ||
        index->stamp != stamp || index->function_count > size || index->line_count > size || !index->string_bytes ||
        index->string_bytes > size || ((const char *)index)[size - 1] != '\0' ||
        size != sizeof *index + (index->function_count + index->line_count) * sizeof(struct symbol_entry) +
                    index->string_bytes) {
        g_bytes_unref(bytes);
        return false;
    }
    const struct symbol_entry *entries = (const void *)(index + 1);
    symbols->bytes = bytes;
    symbols->index = index;
    symbols->functions = (struct table){entries, index->function_count};
    symbols->lines = (struct table){entries + index->function_count, index->line_count};
    symbols->strings = (const char *)(entries + index->function_count + index->line_count);
    return true;
}

static char *cache_path(const char *path)
{
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA1, path, -1);
    return g_build_filename(g_get_user_cache_dir(), "memlens", "symbols", name, NULL);
}

/* The cache only saves time, so a failure to write it is no error. */
static void keep_index(const char *kept, GBytes *bytes)
{
    g_autofree char *folder = g_path_get_dirname(kept);
    g_mkdir_with_parents(folder, 0700);
    g_file_set_contents_full(kept, g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes),
                             G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0600, NULL);
}

static int compare_units(const void *a, const void *b)
{
    uint64_t left = ((const struct unit_range *)a)->start.address,
             right = ((const struct unit_range *)b)->start.address;
    return (left > right) - (left < right);
}

static void list_units(struct symbols *symbols, Dwarf *dwarf)
{
    symbols->units = g_array_new(FALSE, FALSE, sizeof(struct unit_range));
    symbols->paths = g_hash_table_new(NULL, NULL);
    struct unit_range range = {0};
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, &range.unit, NULL) == 0;) {
        Dwarf_Addr base;
        for (ptrdiff_t next = 0; (next = dwarf_ranges(&range.unit, next, &base, &range.start.address, &range.end)) > 0;)
            if (range.start.address)
                g_array_append_val(symbols->units, range);
    }
    g_array_sort(symbols->units, compare_units);
}

static bool is_too_large_to_index(Dwarf *dwarf)
{
    size_t size = 0;
    elf_rawfile(dwarf_getelf(dwarf), &size);
    return size > MAX_INDEXED_DWARF_BYTES;
}

static char *path_by_build_id(Dwfl_Module *module)
{
    const unsigned char *id;
    GElf_Addr unused;
    int size = dwfl_module_build_id(module, &id, &unused);
    GString *path = g_string_new(DEBUG_ROOT "/.build-id/");
    for (int i = 0; i < size; i++)
        g_string_append_printf(path, i == 0 ? "%02x/" : "%02x", id[i]);
    return g_string_free(g_string_append(path, ".debug"), FALSE);
}

static bool has_debug_file(Dwfl_Module *module, const char *path, const char *link)
{
    g_autofree char *by_id = path_by_build_id(module), *folder = g_path_get_dirname(path);
    g_autofree char *beside = g_build_filename(folder, link, NULL),
                    *below = g_build_filename(folder, ".debug", link, NULL);
    g_autofree char *mirrored = g_build_filename(DEBUG_ROOT, folder, link, NULL);
    return access(by_id, R_OK) == 0 ||
           (link && (access(beside, R_OK) == 0 || access(below, R_OK) == 0 || access(mirrored, R_OK) == 0));
}

/* When libdw's own search finds nothing it loads a web client, which takes longer than a short program runs. */
static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base, const char *path,
                           const char *link, GElf_Word checksum, char **found)
{
    if (!path || !has_debug_file(module, path, link))
        return -1;
    g_unsetenv("DEBUGINFOD_URLS"); /* a file that does not match must not lead to a download either */
    return dwfl_standard_find_debuginfo(module, data, name, base, path, link, checksum, found);
}

static bool read_file(struct symbols *symbols, const char *path, uint64_t stamp, const char *kept)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file,
                                             .section_address = dwfl_offline_section_address};
    symbols->dwfl = dwfl_begin(&callbacks);
    Dwfl_Module *module = dwfl_report_elf(symbols->dwfl, path, path, -1, 0, true);
    if (!module || dwfl_report_end(symbols->dwfl, NULL, NULL) != 0)
        return false;
    Dwarf *dwarf = dwfl_module_getdwarf(module, &symbols->bias);
    bool on_demand = dwarf && is_too_large_to_index(dwarf);
    if (!adopt_index(symbols, symbol_index_build(module, stamp, !on_demand), stamp))
        return false;
    if (on_demand)
        list_units(symbols, dwarf);
    else
        g_clear_pointer(&symbols->dwfl, dwfl_end);
    /* One with no lines is not kept, as a debug file may be installed later. */
    if (symbols->lines.count >= WORTH_KEEPING_ENTRIES)
        keep_index(kept, symbols->bytes);
    return true;
}

struct symbols *symbols_open(const char *path, uint64_t stamp)
{
    struct stat file;
    if (!g_path_is_absolute(path) || stat(path, &file) != 0 || !S_ISREG(file.st_mode) || cpu_file_stamp(&file) != stamp)
        return NULL;
    struct symbols *symbols = g_new0(struct symbols, 1);
    g_autofree char *kept = cache_path(path);
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(kept, FALSE, NULL);
    /* The inode tells apart files of builds that give everything the same time. */
    stamp ^= (uint64_t)file.st_ino << 32;
    if ((mapped && adopt_index(symbols, g_mapped_file_get_bytes(mapped), stamp)) ||
        read_file(symbols, path, stamp, kept))
        return symbols;
    symbols_close(symbols);
    return NULL;
}

void symbols_close(struct symbols *symbols)
{
    if (!symbols)
        return;
    g_clear_pointer(&symbols->bytes, g_bytes_unref);
    g_clear_pointer(&symbols->units, g_array_unref);
    g_clear_pointer(&symbols->paths, g_hash_table_unref);
    dwfl_end(symbols->dwfl);
    g_free(symbols);
}

/* How many of the elements, which start with a struct symbol_entry, are at or below the address. */
static size_t count_up_to(const void *elements, size_t count, size_t element_size, uint64_t address)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (((const struct symbol_entry *)((const char *)elements + middle * element_size))->address <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* The entry in force at the address, or NULL if that is an end. */
static const struct symbol_entry *look_up(struct table *table, uint64_t address)
{
    enum { NEARBY = 4 };
    const struct symbol_entry *entries = table->entries;
    bool is_near = table->last + NEARBY < table->count && entries[table->last].address <= address &&
                   entries[table->last + NEARBY].address > address;
    size_t first = is_near ? table->last : 0;
    size_t below = first + count_up_to(entries + first, is_near ? NEARBY : table->count, sizeof *entries, address);
    if (below == 0)
        return NULL;
    table->last = below - 1;
    return entries[table->last].number ? &entries[table->last] : NULL;
}

static const char *string_at(const struct symbols *symbols, uint32_t offset)
{
    return offset && offset < symbols->index->string_bytes ? symbols->strings + offset : NULL;
}

static void read_line(struct symbols *symbols, uint64_t address, struct symbol_place *place)
{
    size_t below = count_up_to(symbols->units->data, symbols->units->len, sizeof(struct unit_range), address);
    struct unit_range *range = below ? &g_array_index(symbols->units, struct unit_range, below - 1) : NULL;
    Dwarf_Line *line = range && address < range->end ? dwarf_getsrc_die(&range->unit, address) : NULL;
    const char *name = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
    int number;
    if (!name || dwarf_lineno(line, &number) != 0 || number <= 0)
        return;
    place->line = (unsigned)number;
    place->file = g_hash_table_lookup(symbols->paths, name);
    if (!place->file) {
        g_autofree char *path = symbol_source_path(&range->unit, name);
        place->file = g_intern_string(path);
        g_hash_table_insert(symbols->paths, (void *)name, (void *)place->file);
    }
}

struct symbol_place symbols_find(struct symbols *symbols, uint64_t offset)
{
    struct symbol_place place = {0};
    int segment = 0;
    while (offset - symbols->index->segments[segment].offset >= symbols->index->segments[segment].size)
        if (++segment == SYMBOL_INDEX_SEGMENTS)
            return place;
    uint64_t address = offset - symbols->index->segments[segment].offset + symbols->index->segments[segment].address;

    const struct symbol_entry *function = look_up(&symbols->functions, address),
                              *line = look_up(&symbols->lines, address);
    if (function) {
        place.function_address = function->address;
        place.function = string_at(symbols, function->string);
    }
    if (line) {
        place.file = string_at(symbols, line->string);
        place.line = line->number;
    } else if (symbols->units) {
        read_line(symbols, address - symbols->bias, &place);
    }
    return place;
}
