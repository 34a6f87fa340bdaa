/* The collector widens its cells as the program allocates, and all rows of a map must be equally wide. So samples wait
 * in a temporary file until the last one has settled that width. */
#include "gpu/memory/heat_map.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "gpu/collect/memory/ledger_layout.h"
#include "run/series.h"

enum { MAX_ROWS = 256, MAX_PROCESSES = 1 << (63 - ADDRESS_BITS) };

/* A *place* is an address with the process's number above it. */
struct sample {
    uint64_t unplaced_sectors;
    size_t count;
    struct heat_cell cells[HEAT_CELLS]; /* with places for addresses; only `count` are in the file */
};

struct heat_map {
    GHashTable *waiting; /* context -> struct record */
    GArray *pids;        /* by the process's number */
    bool several_processes, any_heat;
    FILE *samples;
    int failure; /* an errno */
    unsigned shift;
    GHashTable *rows; /* by place >> shift; once the series has it, its number plus one */
};

/* Unlike tmpfile, this follows TMPDIR: on a cluster, /tmp is often small. */
static FILE *open_temporary(void)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "memlens-heat-XXXXXX", NULL);
    int fd = g_mkstemp(path);
    if (fd < 0)
        return NULL;
    unlink(path);
    return fdopen(fd, "w+");
}

struct heat_map *heat_map_new(void)
{
    struct heat_map map = {
        .waiting = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .pids = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .samples = open_temporary(),
        .rows = g_hash_table_new(NULL, NULL),
    };
    map.failure = map.samples ? 0 : errno;
    return g_memdup2(&map, sizeof map);
}

void heat_map_free(struct heat_map *map)
{
    g_hash_table_unref(map->waiting);
    g_hash_table_unref(map->rows);
    g_array_unref(map->pids);
    if (map->samples)
        (void)fclose(map->samples);
    g_free(map);
}

static size_t cell_count(const struct record *record)
{
    return (record->size - sizeof(struct object_heat_record)) / sizeof(struct heat_cell);
}

bool heat_map_read(struct heat_map *map, const struct record *record)
{
    const struct object_heat_record *head = record_fixed(record, sizeof *head);
    if (!head || cell_count(record) > HEAT_CELLS)
        return false;
    const struct heat_cell *cells = (const void *)(head + 1);
    for (size_t i = 0; i < cell_count(record); i++)
        if (cells[i].address >> ADDRESS_BITS || cells[i].shift > MAX_HEAT_SHIFT)
            return false;
    g_hash_table_insert(map->waiting, GUINT_TO_POINTER(head->context), g_memdup2(record, sizeof *record));
    return true;
}

void heat_map_end_stream(struct heat_map *map)
{
    g_hash_table_remove_all(map->waiting);
}

static void widen_rows(struct heat_map *map)
{
    g_autoptr(GHashTable) narrow = map->rows;
    map->rows = g_hash_table_new(NULL, NULL);
    map->shift++;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, narrow);
    for (void *row; g_hash_table_iter_next(&iterator, &row, NULL);)
        g_hash_table_insert(map->rows, GSIZE_TO_POINTER(GPOINTER_TO_SIZE(row) >> 1), NULL);
}

static uint64_t process_number(struct heat_map *map, const struct gpu_stream *stream)
{
    if (!map->pids->len || g_array_index(map->pids, uint32_t, map->pids->len - 1) != stream->pid)
        g_array_append_val(map->pids, stream->pid);
    map->several_processes = stream->several_processes;
    return MIN(map->pids->len, MAX_PROCESSES) - 1;
}

void heat_map_add_launch(struct heat_map *map, const struct gpu_stream *stream, uint32_t context)
{
    const struct record *record = g_hash_table_lookup(map->waiting, GUINT_TO_POINTER(context));
    const struct object_heat_record *head = record ? record->payload : NULL;
    struct sample sample;
    sample.unplaced_sectors = head ? head->unplaced_sectors : 0;
    sample.count = head ? cell_count(record) : 0;
    for (size_t i = 0; i < sample.count; i++) {
        struct heat_cell *cell = memcpy(&sample.cells[i], (const struct heat_cell *)(head + 1) + i, sizeof *cell);
        cell->address |= process_number(map, stream) << ADDRESS_BITS;
        g_hash_table_insert(map->rows, GSIZE_TO_POINTER(cell->address >> map->shift), NULL);
        while (map->shift < cell->shift || (g_hash_table_size(map->rows) > MAX_ROWS && map->shift < MAX_HEAT_SHIFT))
            widen_rows(map);
        map->any_heat = true;
    }
    g_hash_table_remove(map->waiting, GUINT_TO_POINTER(context));
    size_t bytes = offsetof(struct sample, cells) + sample.count * sizeof *sample.cells;
    if (!map->failure && fwrite(&sample, bytes, 1, map->samples) != 1)
        map->failure = errno;
}

static uint32_t row_of(struct heat_map *map, struct series_writer *writer, uint64_t place)
{
    void *key = GSIZE_TO_POINTER(place >> map->shift);
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(map->rows, key));
    if (!number) {
        uint64_t start = place >> map->shift << map->shift, address = start % (UINT64_C(1) << ADDRESS_BITS);
        uint32_t pid = g_array_index(map->pids, uint32_t, place >> ADDRESS_BITS);
        g_autofree char *name = map->several_processes ? g_strdup_printf("process %u 0x%" PRIx64, pid, address)
                                                       : g_strdup_printf("0x%" PRIx64, address);
        number = series_add_row(writer, &(struct series_row){name, (int64_t)start}) + 1;
        g_hash_table_insert(map->rows, key, GUINT_TO_POINTER(number));
    }
    return number - 1;
}

static bool read_sample(FILE *file, struct sample *sample)
{
    return fread(sample, offsetof(struct sample, cells), 1, file) == 1 && sample->count <= HEAT_CELLS &&
           fread(sample->cells, sizeof *sample->cells, sample->count, file) == sample->count;
}

static bool write_series(struct heat_map *map, struct run *run, struct error *err)
{
    static const struct series_spec spec = {"touched_bytes", .axis = SERIES_AXIS_LAUNCHES, SERIES_LEVEL, SERIES_UNITS,
                                            "address",       .absent_is_zero = true};
    struct series_writer *writer = series_create(run, &spec, err);
    struct sample sample;
    uint32_t elsewhere = 0; /* its row's number plus one */
    bool ok = writer != NULL;
    for (int64_t launches = 1; ok && read_sample(map->samples, &sample); launches++) {
        for (size_t i = 0; i < sample.count; i++)
            series_add(writer, row_of(map, writer, sample.cells[i].address),
                       (double)sample.cells[i].sectors * (1 << SECTOR_SHIFT));
        if (sample.unplaced_sectors && !elsewhere)
            elsewhere = series_add_row(writer, &(struct series_row){"elsewhere", INT64_MAX}) + 1;
        if (sample.unplaced_sectors)
            series_add(writer, elsewhere - 1, (double)sample.unplaced_sectors * (1 << SECTOR_SHIFT));
        ok = series_advance(writer, launches, err);
    }
    return series_finish_all(&writer, 1, ok, err);
}

void heat_map_store(struct heat_map *map, struct run *run)
{
    struct error err;
    if (!map->any_heat)
        return;
    if (map->failure || fseek(map->samples, 0, SEEK_SET) != 0)
        run_add_gap(run, RUN_TOTALS, 0, "the heat map is missing, as a temporary file could not be written: %s",
                    strerror(map->failure ? map->failure : errno));
    else if (!write_series(map, run, &err))
        run_fail(run, "%s", err.text);
}
