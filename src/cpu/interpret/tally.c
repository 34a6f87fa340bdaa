#include "cpu/interpret/tally.h"

enum { MAIN_VALUES = 5 };

#define SIZE_NAMES(prefix) \
    {prefix "1", prefix "2", prefix "4", prefix "8", prefix "16", prefix "32", prefix "64", prefix "other"}

static void add_traffic(struct cpu_traffic *to, const struct cpu_traffic *more)
{
    for (int size = 0; size < CPU_SIZE_CLASSES; size++) {
        to->reads[size] += more->reads[size];
        to->writes[size] += more->writes[size];
    }
    to->read_bytes += more->read_bytes;
    to->write_bytes += more->write_bytes;
}

void cpu_tally_add(struct cpu_tally *to, const struct cpu_tally *more)
{
    to->instructions += more->instructions;
    add_traffic(&to->traffic, &more->traffic);
}

struct cpu_tally cpu_tally_thread(const struct cpu_image *image, const struct cpu_thread *thread)
{
    struct cpu_tally tally = {0};
    for (const struct cpu_block_count *entry = thread->counts; entry < thread->counts + thread->count_count; entry++) {
        const struct stream_block *block = &image->blocks[entry->block];
        tally.instructions += entry->count * block->instruction_count;
        for (unsigned i = 0; i < block->access_count; i++)
            cpu_traffic_add(&tally.traffic, block->accesses[i].kind, block->accesses[i].size, entry->count);
    }
    for (guint i = 0; i < thread->variables->len; i++)
        add_traffic(&tally.traffic, &((const struct cpu_variable_record *)thread->variables->pdata[i])->traffic);
    return tally;
}

void cpu_tally_store(struct run *run, item_id item, const struct cpu_tally *tally, bool all_sizes)
{
    static const char *const read_names[] = SIZE_NAMES("read_sizes."), *const write_names[] =
                                                                           SIZE_NAMES("write_sizes.");
    const struct cpu_traffic *traffic = &tally->traffic;
    uint64_t reads = 0, writes = 0;
    for (int size = 0; size < CPU_SIZE_CLASSES; size++) {
        reads += traffic->reads[size];
        writes += traffic->writes[size];
    }
    struct run_number values[MAIN_VALUES + 2 * CPU_SIZE_CLASSES] = {
        {run_metric_id(run, "instructions"), (double)tally->instructions},
        {run_metric_id(run, "reads"), (double)reads},
        {run_metric_id(run, "writes"), (double)writes},
        {run_metric_id(run, "read_bytes"), (double)traffic->read_bytes},
        {run_metric_id(run, "write_bytes"), (double)traffic->write_bytes},
    };
    size_t count = MAIN_VALUES;
    for (int size = 0; size < CPU_SIZE_CLASSES; size++)
        if (all_sizes || traffic->reads[size])
            values[count++] = (struct run_number){run_metric_id(run, read_names[size]), (double)traffic->reads[size]};
    for (int size = 0; size < CPU_SIZE_CLASSES; size++)
        if (all_sizes || traffic->writes[size])
            values[count++] = (struct run_number){run_metric_id(run, write_names[size]), (double)traffic->writes[size]};
    run_set_numbers(run, item, values, count);
}

struct code_tallies code_tallies_new(void)
{
    return (struct code_tallies){g_array_new(FALSE, TRUE, sizeof(struct cpu_tally)),
                                 g_array_new(FALSE, TRUE, sizeof(struct cpu_tally))};
}

void code_tallies_free(struct code_tallies *tallies)
{
    g_array_unref(tallies->functions);
    g_array_unref(tallies->lines);
}

static struct cpu_tally *tally_at(GArray *tallies, uint32_t number)
{
    if (number >= tallies->len)
        g_array_set_size(tallies, number + 1);
    return &g_array_index(tallies, struct cpu_tally, number);
}

static void add_block(struct code_tallies *tallies, struct cpu_places *places, const struct stream_block *block,
                      uint64_t runs)
{
    const struct stream_access *access = block->accesses;
    uint64_t address = block->address;
    for (unsigned i = 0; i < block->instruction_count; address += block->instructions[i++].length) {
        struct cpu_place place = cpu_places_find(places, block->module, address);
        struct cpu_tally *function = tally_at(tallies->functions, place.function),
                         *line = tally_at(tallies->lines, place.line);
        function->instructions += runs;
        line->instructions += runs;
        for (unsigned j = 0; j < block->instructions[i].access_count; j++, access++) {
            cpu_traffic_add(&function->traffic, access->kind, access->size, runs);
            cpu_traffic_add(&line->traffic, access->kind, access->size, runs);
        }
        tallies->unmeasured += block->instructions[i].flags & STREAM_UNMEASURED ? runs : 0;
    }
}

static void add_variable(struct code_tallies *tallies, struct cpu_places *places, const struct stream_block *block,
                         const struct cpu_traffic *traffic)
{
    uint64_t address = block->address + block->bytes - block->instructions[block->instruction_count - 1].length;
    struct cpu_place place = cpu_places_find(places, block->module, address);
    add_traffic(&tally_at(tallies->functions, place.function)->traffic, traffic);
    add_traffic(&tally_at(tallies->lines, place.line)->traffic, traffic);
}

void code_tallies_add(struct code_tallies *tallies, struct cpu_places *places, const struct cpu_image *image)
{
    uint64_t *runs = g_new0(uint64_t, image->block_count + 1);
    for (guint i = 0; i < image->threads->len; i++) {
        const struct cpu_thread *thread = image->threads->pdata[i];
        for (size_t j = 0; j < thread->count_count; j++)
            runs[thread->counts[j].block] += thread->counts[j].count;
        for (guint j = 0; j < thread->variables->len; j++) {
            const struct cpu_variable_record *variable = thread->variables->pdata[j];
            add_variable(tallies, places, &image->blocks[variable->block], &variable->traffic);
        }
    }
    for (uint32_t id = 0; id < image->block_count; id++)
        if (runs[id])
            add_block(tallies, places, &image->blocks[id], runs[id]);
    g_free(runs);
}

static void store_all(const GArray *tallies, struct cpu_places *places, struct run *run,
                      item_id (*item_of)(struct cpu_places *places, uint32_t number))
{
    for (guint i = 0; i < tallies->len; i++) {
        const struct cpu_tally *tally = &g_array_index(tallies, struct cpu_tally, i);
        if (tally->instructions || tally->traffic.read_bytes || tally->traffic.write_bytes)
            cpu_tally_store(run, item_of(places, i), tally, false);
    }
}

void code_tallies_store(const struct code_tallies *tallies, struct cpu_places *places, struct run *run)
{
    store_all(tallies->functions, places, run, cpu_places_function_item);
    store_all(tallies->lines, places, run, cpu_places_line_item);
    if (tallies->unmeasured)
        run_add_gap(run, RUN_TOTALS, (int64_t)tallies->unmeasured,
                    "instructions ran whose accesses are not followed, such as clzero");
}
