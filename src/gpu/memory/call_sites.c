/* A stack starts in memlens, CUPTI and the driver, and goes on through the runtime, which is usually linked into the
 * program itself. The site is the first frame beyond those that is not in a header of CUDA or the C++ library. */
#include "gpu/memory/call_sites.h"

#include <dwarf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cpu/interpret/symbol_index.h"
#include "cpu/interpret/symbols.h"

enum { FUNCTION_NAME_WIDTH = 80 };

static const char *const driver_binaries[] = {"/libmemlens-", "/libcupti.",     "/libcuda.",
                                              "/libcudart",   "/libsanitizer-", NULL};
static const char *const library_headers[] = {"/cuda_runtime.h", "/thrust/",      "/cub/",
                                              "/cuda/std/",      "/include/c++/", NULL};

/* For code with no line: what the names of the runtime's functions, and of templates around them, start with. */
static const char runtime_function[] = "^(\\S+ )?cuda(Malloc|HostAlloc|HostRegister|IpcOpen)";
static const char library_function[] = "^_ZNK?(\\d+(thrust|cub|cuda)|St)";

static const struct {
    const char *path_part, *name;
} pools[] = {
    {"/libc10", "PyTorch pool"},
    {"/libtorch", "PyTorch pool"},
    {"/xla_cuda_plugin", "JAX pool"},
    {"/jaxlib/", "JAX pool"},
    {"/cupy/", "CuPy pool"},
    {"/cupy_backends/", "CuPy pool"},
    {"/libtensorflow", "TensorFlow pool"},
    {"/librmm", "RMM pool"},
    {"/libcublas", "cuBLAS workspace"},
    {"/libcudnn", "cuDNN workspace"},
    {"/libcufft", "cuFFT workspace"},
    {"/libcurand", "cuRAND workspace"},
    {"/libcusolver", "cuSOLVER workspace"},
    {"/libcusparse", "cuSPARSE workspace"},
    {"/libnccl", "NCCL buffers"},
};

struct binary {
    char *path;
    uint64_t stamp;
    bool opened;
    struct symbols *symbols; /* NULL if the file is gone or has changed */
};

struct call_sites {
    GHashTable *binaries_by_identity, *sites_by_identity;
    GHashTable *binaries, *stacks; /* of the current stream, by number */
};

static void free_binary(void *data)
{
    struct binary *binary = data;
    symbols_close(binary->symbols);
    g_free(binary->path);
    g_free(binary);
}

static void free_site(void *data)
{
    g_free(((struct call_site *)data)->name);
    g_free(data);
}

struct call_sites *call_sites_new(void)
{
    struct call_sites sites = {
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_binary),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_site),
        g_hash_table_new(NULL, NULL),
        g_hash_table_new(NULL, NULL),
    };
    return g_memdup2(&sites, sizeof sites);
}

void call_sites_free(struct call_sites *sites)
{
    g_hash_table_unref(sites->binaries_by_identity);
    g_hash_table_unref(sites->sites_by_identity);
    g_hash_table_unref(sites->binaries);
    g_hash_table_unref(sites->stacks);
    g_free(sites);
}

void call_sites_end_stream(struct call_sites *sites)
{
    g_hash_table_remove_all(sites->binaries);
    g_hash_table_remove_all(sites->stacks);
}

static const struct call_site *intern(struct call_sites *sites, struct call_site site)
{
    g_autofree char *key = g_strdup_printf("%s\n%s", site.name, site.file ? site.file : "");
    struct call_site *known = g_hash_table_lookup(sites->sites_by_identity, key);
    if (!known) {
        site.name = g_strdup(site.name);
        known = g_memdup2(&site, sizeof site);
        g_hash_table_insert(sites->sites_by_identity, g_steal_pointer(&key), known);
    }
    return known;
}

static bool holds_any(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts != NULL;
}

static struct binary *binary_of(const struct call_sites *sites, const struct object_frame *frame)
{
    return g_hash_table_lookup(sites->binaries, GUINT_TO_POINTER(frame->binary));
}

static struct symbol_place place_of(struct binary *binary, const struct object_frame *frame)
{
    if (!binary->opened)
        binary->symbols = symbols_open(binary->path, binary->stamp);
    binary->opened = true;
    return binary->symbols ? symbols_find(binary->symbols, frame->offset) : (struct symbol_place){0};
}

static void take_caller_line(Dwarf_Die *unit, Dwarf_Die *inlined, struct symbol_place *place)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    const char *name;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) == 0 &&
        dwarf_getsrcfiles(unit, &files, NULL) == 0 && (name = dwarf_filesrc(files, file, NULL, NULL))) {
        g_autofree char *path = symbol_source_path(unit, name);
        place->file = g_intern_string(path);
        place->line = (unsigned)line;
    }
}

/* cudaMalloc itself is a template in a header, so in an optimised program the line is nearly always an inlined one. */
static void leave_inlined_headers(const struct binary *binary, uint64_t address, struct symbol_place *place)
{
    int file = open(binary->path, O_RDONLY | O_CLOEXEC);
    Dwarf *dwarf = file >= 0 ? dwarf_begin(file, DWARF_C_READ) : NULL;
    Dwarf_Die unit;
    Dwarf_Die *scopes = NULL, *chain = NULL;
    int depth = dwarf && dwarf_addrdie(dwarf, address, &unit) && dwarf_getscopes(&unit, address, &scopes) > 0
                    ? dwarf_getscopes_die(scopes, &chain)
                    : 0;
    for (int i = 0; i < depth && holds_any(place->file, library_headers); i++)
        take_caller_line(&unit, &chain[i], place);
    free(scopes);
    free(chain);
    dwarf_end(dwarf);
    if (file >= 0)
        close(file);
}

static const char *pool_of(const struct binary *binary)
{
    for (size_t i = 0; binary && i < G_N_ELEMENTS(pools); i++)
        if (strstr(binary->path, pools[i].path_part))
            return pools[i].name;
    return NULL;
}

static size_t count_driver_frames(const struct call_sites *sites, const struct object_frame *frames, size_t count)
{
    size_t first = 0;
    while (first < count &&
           (!binary_of(sites, &frames[first]) || holds_any(binary_of(sites, &frames[first])->path, driver_binaries)))
        first++;
    return first;
}

/* A static runtime's inner functions have no telling names, so it ends at the outermost one that does. */
static size_t count_runtime_frames(const struct call_sites *sites, const struct object_frame *frames, size_t count)
{
    size_t first = 0;
    for (size_t i = 0; i < count && frames[i].binary == frames[0].binary; i++) {
        const char *symbol = place_of(binary_of(sites, frames), &frames[i]).function;
        g_autofree char *name = text_demangle(symbol ? symbol : "");
        first = g_regex_match_simple(runtime_function, name, 0, 0) ? i + 1 : first;
    }
    return first;
}

static const struct call_site *site_at(struct call_sites *sites, const struct binary *binary,
                                       const struct object_frame *frame, struct symbol_place place)
{
    g_autofree char *file = g_path_get_basename(place.file ? place.file : binary->path);
    g_autofree char *where = place.file ? g_strdup_printf("%s:%u", file, place.line)
                                        : g_strdup_printf("%s+0x%" PRIx64, file, frame->address);
    g_autofree char *function = text_demangle(place.function ? place.function : "");
    g_autofree char *shortened = text_shorten(function, FUNCTION_NAME_WIDTH);
    g_autofree char *name = *function ? g_strdup_printf("%s (%s)", shortened, where) : g_strdup(where);
    return intern(sites, (struct call_site){name, place.file ? g_intern_string(place.file) : NULL, place.line});
}

/* With no symbols the frame may be a static runtime's, which all allocations share. Only the stack tells them apart. */
static const struct call_site *unnamed_site(struct call_sites *sites, const struct binary *binary, uint32_t stack)
{
    g_autofree char *file = g_path_get_basename(binary->path);
    g_autofree char *name = g_strdup_printf("place %u in %s", stack, file);
    return intern(sites, (struct call_site){name});
}

static const struct call_site *site_of(struct call_sites *sites, uint32_t stack, const struct object_frame *frames,
                                       size_t count)
{
    size_t first = count_driver_frames(sites, frames, count);
    const char *pool = first < count ? pool_of(binary_of(sites, &frames[first])) : NULL;
    if (pool)
        return intern(sites, (struct call_site){(char *)pool, .is_pool = true});
    for (size_t i = first + count_runtime_frames(sites, frames + first, count - first); i < count; i++) {
        struct binary *binary = binary_of(sites, &frames[i]);
        if (!binary)
            continue;
        struct symbol_place place = place_of(binary, &frames[i]);
        if (!place.function && !place.file)
            return unnamed_site(sites, binary, stack);
        if (place.file && holds_any(place.file, library_headers))
            leave_inlined_headers(binary, frames[i].address, &place);
        if (place.file ? !holds_any(place.file, library_headers)
                       : !g_regex_match_simple(library_function, place.function, 0, 0))
            return site_at(sites, binary, &frames[i], place);
    }
    return NULL;
}

static bool read_binary(struct call_sites *sites, const struct record *record)
{
    const struct object_binary_record *head = record->payload;
    const char *path = record_text(record, sizeof *head);
    if (!path)
        return false;
    g_autofree char *key = g_strdup_printf("%" PRIx64 " %s", head->stamp, path);
    struct binary *binary = g_hash_table_lookup(sites->binaries_by_identity, key);
    if (!binary) {
        binary = g_memdup2(&(struct binary){g_strdup(path), head->stamp}, sizeof *binary);
        g_hash_table_insert(sites->binaries_by_identity, g_steal_pointer(&key), binary);
    }
    g_hash_table_insert(sites->binaries, GUINT_TO_POINTER(head->binary), binary);
    return true;
}

bool call_sites_read(struct call_sites *sites, const struct record *record)
{
    if (record->type == OBJECT_RECORD_BINARY)
        return read_binary(sites, record);
    const struct object_stack_record *head = record_fixed(record, sizeof *head);
    if (!head)
        return false;
    const struct call_site *site = site_of(sites, head->stack, (const void *)(head + 1),
                                           (record->size - sizeof *head) / sizeof(struct object_frame));
    g_hash_table_insert(sites->stacks, GUINT_TO_POINTER(head->stack), (void *)site);
    return true;
}

const struct call_site *call_sites_find(struct call_sites *sites, uint32_t stack)
{
    const struct call_site *site = g_hash_table_lookup(sites->stacks, GUINT_TO_POINTER(stack));
    return site ? site : intern(sites, (struct call_site){"(unknown place)"});
}
