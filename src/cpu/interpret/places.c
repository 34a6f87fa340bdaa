#include "cpu/interpret/places.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "cpu/interpret/symbols.h"

/* A file of code, however many processes mapped it. */
struct binary {
    char *name;
    struct symbols *symbols;
    GHashTable *functions; /* numbers plus one, by address */
    GHashTable *sources;   /* by the symbols' own string */
    bool is_linker;        /* its thousands of lines, the same in every program, would be most of a short run */
    uint32_t no_line;      /* its number plus one */
};

struct source {
    char *path;
    bool listed;       /* among the run's files */
    GHashTable *lines; /* numbers plus one, by line */
};

struct function {
    const struct binary *binary;
    struct symbol_place symbol;
    item_id item;
};

struct line {
    const struct binary *binary;
    struct source *source; /* NULL for the binary's code with no line */
    unsigned number;
    item_id item;
};

struct cpu_places {
    struct run *run;
    GHashTable *binaries; /* by stamp and path */
    GHashTable *sources;  /* by path */
    GArray *functions, *lines;

    const struct cpu_image *image;
    GPtrArray *mapped; /* the image's binaries, by module; NULL until needed */

    /* Neighbouring instructions mostly have the same answer. */
    const struct binary *last_binary;
    struct symbol_place last_symbol;
    struct cpu_place last_place;
};

static void free_binary(void *data)
{
    struct binary *binary = data;
    symbols_close(binary->symbols);
    g_hash_table_unref(binary->functions);
    g_hash_table_unref(binary->sources);
    g_free(binary->name);
    g_free(binary);
}

static void free_source(void *data)
{
    struct source *source = data;
    g_hash_table_unref(source->lines);
    g_free(source->path);
    g_free(source);
}

struct cpu_places *cpu_places_new(struct run *run)
{
    struct cpu_places *places = g_new(struct cpu_places, 1);
    *places = (struct cpu_places){
        .run = run,
        .binaries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_binary),
        .sources = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_source),
        .functions = g_array_new(FALSE, FALSE, sizeof(struct function)),
        .lines = g_array_new(FALSE, FALSE, sizeof(struct line)),
        .mapped = g_ptr_array_new(),
    };
    return places;
}

void cpu_places_free(struct cpu_places *places)
{
    g_hash_table_unref(places->binaries);
    g_hash_table_unref(places->sources);
    g_array_unref(places->functions);
    g_array_unref(places->lines);
    g_ptr_array_unref(places->mapped);
    g_free(places);
}

void cpu_places_use(struct cpu_places *places, const struct cpu_image *image)
{
    places->image = image;
    g_ptr_array_set_size(places->mapped, 0);
    g_ptr_array_set_size(places->mapped, (int)image->modules->len + 1);
}

static struct binary *find_binary(struct cpu_places *places, const struct cpu_module *module)
{
    g_autofree char *key = g_strdup_printf("%" PRIx64 " %s", module->stamp, module->path);
    struct binary *binary = g_hash_table_lookup(places->binaries, key);
    if (binary)
        return binary;
    binary = g_new(struct binary, 1);
    *binary = (struct binary){
        .name = *module->path ? g_path_get_basename(module->path) : g_strdup("[generated code]"),
        .symbols = symbols_open(module->path, module->stamp),
        .functions = g_hash_table_new(NULL, NULL),
        .sources = g_hash_table_new(NULL, NULL),
    };
    binary->is_linker = g_str_has_prefix(binary->name, "ld-linux");
    g_hash_table_insert(places->binaries, g_steal_pointer(&key), binary);
    return binary;
}

static uint32_t find_function(struct cpu_places *places, struct binary *binary, struct symbol_place symbol)
{
    void *key = GSIZE_TO_POINTER(symbol.function_address);
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(binary->functions, key));
    if (!number) {
        number = g_array_append_val(places->functions, ((struct function){binary, symbol}))->len;
        g_hash_table_insert(binary->functions, key, GUINT_TO_POINTER(number));
    }
    return number - 1;
}

static struct source *find_source(struct cpu_places *places, struct binary *binary, const char *path)
{
    struct source *source = g_hash_table_lookup(binary->sources, path);
    if (source)
        return source;
    source = g_hash_table_lookup(places->sources, path);
    if (!source) {
        source = g_new(struct source, 1);
        *source = (struct source){.path = g_strdup(path), .lines = g_hash_table_new(NULL, NULL)};
        g_hash_table_insert(places->sources, source->path, source);
    }
    g_hash_table_insert(binary->sources, (void *)path, source);
    return source;
}

static uint32_t find_line(struct cpu_places *places, struct binary *binary, struct symbol_place symbol)
{
    if (!symbol.file || binary->is_linker) {
        if (!binary->no_line)
            binary->no_line = g_array_append_val(places->lines, ((struct line){binary}))->len;
        return binary->no_line - 1;
    }
    struct source *source = find_source(places, binary, symbol.file);
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(source->lines, GUINT_TO_POINTER(symbol.line)));
    if (!number) {
        number = g_array_append_val(places->lines, ((struct line){binary, source, symbol.line}))->len;
        g_hash_table_insert(source->lines, GUINT_TO_POINTER(symbol.line), GUINT_TO_POINTER(number));
    }
    return number - 1;
}

struct cpu_place cpu_places_find(struct cpu_places *places, uint32_t module_id, uint64_t address)
{
    /* A log that was cut may lack a module. */
    static const struct cpu_module unknown = {.path = "[unknown]"};
    const GArray *modules = places->image->modules;
    module_id = MIN(module_id, modules->len);
    const struct cpu_module *module =
        module_id < modules->len ? &g_array_index(modules, struct cpu_module, module_id) : &unknown;
    if (!places->mapped->pdata[module_id])
        places->mapped->pdata[module_id] = find_binary(places, module);
    struct binary *binary = places->mapped->pdata[module_id];

    struct symbol_place symbol =
        binary->symbols ? symbols_find(binary->symbols, address - module->origin) : (struct symbol_place){0};
    bool same_binary = binary == places->last_binary;
    if (!same_binary || symbol.function_address != places->last_symbol.function_address)
        places->last_place.function = find_function(places, binary, symbol);
    if (!same_binary || symbol.file != places->last_symbol.file || symbol.line != places->last_symbol.line)
        places->last_place.line = find_line(places, binary, symbol);
    places->last_binary = binary;
    places->last_symbol = symbol;
    return places->last_place;
}

static char *function_name(const struct function *function)
{
    if (function->symbol.function)
        return text_demangle(function->symbol.function);
    if (function->symbol.function_address)
        return g_strdup_printf("%s+0x%" PRIx64, function->binary->name, function->symbol.function_address);
    const char *name = function->binary->name;
    return *name == '[' ? g_strdup(name) : g_strdup_printf("(no symbol in %s)", name);
}

item_id cpu_places_function_item(struct cpu_places *places, uint32_t number)
{
    struct function *function = &g_array_index(places->functions, struct function, number);
    if (!function->item) {
        g_autofree char *name = function_name(function);
        function->item = run_add_item(places->run, "function", RUN_TOTALS, name);
        run_set_text(places->run, function->item, "module", function->binary->name);
    }
    return function->item;
}

static item_id add_located_item(struct run *run, const char *kind, const char *name, const struct line *line)
{
    item_id item = run_add_item(run, kind, RUN_TOTALS, name);
    if (line->source) {
        if (!line->source->listed)
            run_source_file(run, line->source->path);
        line->source->listed = true;
        run_set_text(run, item, "file", line->source->path);
        run_set_int(run, item, "line", line->number);
    }
    return item;
}

item_id cpu_places_line_item(struct cpu_places *places, uint32_t number)
{
    struct line *line = &g_array_index(places->lines, struct line, number);
    if (!line->item) {
        g_autofree char *name = line->source ? g_strdup_printf("%s:%u", line->source->path, line->number)
                                             : g_strdup_printf("(no line in %s)", line->binary->name);
        line->item = add_located_item(places->run, "line", name, line);
    }
    return line->item;
}

item_id cpu_places_add_object(struct cpu_places *places, struct cpu_place place)
{
    const struct line *line = &g_array_index(places->lines, struct line, place.line);
    g_autofree char *function = function_name(&g_array_index(places->functions, struct function, place.function));
    g_autofree char *file = line->source ? g_path_get_basename(line->source->path) : NULL;
    g_autofree char *name = file ? g_strdup_printf("%s (%s:%u)", function, file, line->number) : g_strdup(function);
    return add_located_item(places->run, "object", name, line);
}
