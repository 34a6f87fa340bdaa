#include "sim/images.h"

#include "cpu/interpret/trace.h"
#include "sim/model/consumer.h"

struct sim_images sim_images_new(struct run *run, const struct sim_plan *plan, struct nvtx_ranges *ranges)
{
    return (struct sim_images){run, ranges, sim_results_new(run, plan), cpu_places_new(run),
                               g_hash_table_new(NULL, NULL)};
}

static struct sim_place locate(void *context, uint32_t id, unsigned instruction)
{
    const struct sim_images *images = context;
    const struct stream_block *block = &images->current->blocks[id];
    uint64_t address = block->address;
    for (unsigned i = 0; i < instruction; i++)
        address += block->instructions[i].length;
    struct cpu_place place = cpu_places_find(images->places, block->module, address);
    return (struct sim_place){cpu_places_function_item(images->places, place.function),
                              cpu_places_line_item(images->places, place.line)};
}

static item_id process_item(struct sim_images *images, const struct cpu_image *image, const char *path)
{
    item_id item = (item_id)GPOINTER_TO_SIZE(g_hash_table_lookup(images->processes, GUINT_TO_POINTER(image->pid)));
    if (item)
        return item;
    g_autofree char *name = g_path_get_basename(path ? path : "");
    item = run_add_item(images->run, "process", RUN_TOTALS, name);
    run_set_int(images->run, item, "pid", image->pid);
    g_hash_table_insert(images->processes, GUINT_TO_POINTER(image->pid), GSIZE_TO_POINTER(item));
    return item;
}

void sim_images_add(struct sim_images *images, const struct cpu_image *image, const char *name)
{
    images->current = image;
    cpu_places_use(images->places, image);
    struct sim_space space = {
        .saved = image->saved.payload,
        .saved_size = image->saved.size,
        .blocks = image->blocks,
        .block_count = image->block_count,
        .process = process_item(images, image, name),
        .pid = image->pid,
        .ranges = images->ranges,
        .locate = locate,
        .context = images,
    };
    sim_results_add(images->results, &space);
    if (!image->ended)
        run_add_gap(images->run, space.process, 0, "a process was simulated only up to where its records end");
}

bool sim_images_finish(struct sim_images *images, struct error *err)
{
    bool ok = sim_results_finish(images->results, err);
    cpu_places_free(images->places);
    g_hash_table_destroy(images->processes);
    return ok;
}

static void take_log(void *context, const void *data, size_t size)
{
    sim_results_add_log(((struct sim_images *)context)->results, data, size);
}

static bool take_image(void *context, const struct cpu_image *image, struct error *err)
{
    sim_images_add(context, image, image->program);
    return true;
}

bool sim_replay(const char *trace, const struct sim_plan *plan, struct run *run, struct error *err)
{
    g_autoptr(GBytes) settings = sim_plan_settings(plan, false);
    struct sim_images images = sim_images_new(run, plan, NULL);
    struct cpu_replay replay = {
        &sim_consumer, g_bytes_get_data(settings, NULL), g_bytes_get_size(settings), &images, take_log, NULL,
        take_image};
    struct error later;
    bool ok = cpu_trace_replay(trace, &replay, err);
    return sim_images_finish(&images, ok ? err : &later) && ok;
}
