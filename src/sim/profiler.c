/* cpu-sim: the program runs under the translator, with the simulator as the consumer of its stream. */
#include <sys/personality.h>

#include "cpu/interpret/launch.h"
#include "sim/images.h"
#include "sim/model/consumer.h"

static bool launch(struct recording *recording, const struct sim_plan *plan, struct error *err)
{
    /* Outside --range a thread hands nothing in, and the others would wait for it in vain. */
    g_autoptr(GBytes) settings = sim_plan_settings(plan, !options_given(recording->options, "range"));
    struct cpu_request request = {
        .line_shift = CPU_MIN_LINE_SHIFT,
        .skip = plan->skipped,
        .consumer = sim_consumer.name,
        .settings = g_bytes_get_data(settings, NULL),
        .settings_size = g_bytes_get_size(settings),
    };
    return cpu_launch(recording, &request, err);
}

/* Addresses decide conflict misses, so the program gets the same ones each time, as under a debugger. It inherits this.
 * Where a container refuses, results vary a little. */
static void stop_address_randomisation(void)
{
    const unsigned long only_ask = 0xffffffff;
    personality((unsigned long)personality(only_ask) | ADDR_NO_RANDOMIZE);
}

static bool prepare(struct recording *recording, struct error *err)
{
    if (recording->native)
        return true;
    stop_address_randomisation();
    struct sim_plan plan;
    bool ok = sim_plan_from_options(&plan, recording->options, err) && sim_plan_save(&plan, recording, err) &&
              launch(recording, &plan, err);
    sim_plan_clear(&plan);
    return ok;
}

static bool read_log(struct sim_images *images, const char *path, struct error *err)
{
    if (!path || !g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    struct records_reader *reader = records_reader_open(path, images->run, err);
    if (!reader)
        return false;
    for (struct record record; records_reader_next(reader, &record);)
        if (record.type == CPU_RECORD_APPENDED)
            sim_results_add_log(images->results, record.payload, record.size);
    records_reader_close(reader);
    return true;
}

static bool add_process(void *context, struct cpu_image *const *programs, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!read_log(context, programs[i]->appended_path, err))
            return false;
        sim_images_add(context, programs[i], programs[count - 1]->program);
    }
    return true;
}

static bool interpret(const struct recording *recording, struct run *run, struct error *err)
{
    struct sim_plan plan;
    bool ok = sim_plan_restore(&plan, recording, err);
    if (ok) {
        struct error later;
        struct sim_images images = sim_images_new(run, &plan, recording->ranges);
        ok = cpu_images_visit(recording->folder, run, add_process, &images, err);
        ok = sim_images_finish(&images, ok ? err : &later) && ok;
    }
    sim_plan_clear(&plan);
    return ok;
}

const struct profiler cpu_sim_profiler = {
    .name = "cpu-sim",
    .summary = "a simulated multi-core cache hierarchy with timing",
    .options = {sim_options},
    .offers_time = true,
    .check = cpu_check,
    .prepare = prepare,
    .detach = cpu_await_processes,
    .interpret = interpret,
};
