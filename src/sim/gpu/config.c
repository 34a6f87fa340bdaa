#include "base/text.h"
#include "sim/config_reader.h"
#include "sim/gpu/replay.h"
#include "sim/settings.h"

enum { MAX_CACHE_KIB = 1 << 20, MAX_WAYS = 1024 };

static struct cache_shape read_shape(struct config_reader *reader, const char *section, unsigned parts)
{
    reader->section = section;
    double lines = config_number(reader, "cache_size", CONFIG_REQUIRED, 1, MAX_CACHE_KIB) * 1024 /
                   (GPU_SIM_SECTOR_BYTES * GPU_SIM_LINE_SECTORS);
    struct cache_shape shape = {.ways = config_integer(reader, "associativity", CONFIG_REQUIRED, 1, MAX_WAYS)};
    double sets = lines / parts / shape.ways;
    shape.sets = (uint32_t)sets;
    if (sets != shape.sets)
        config_refuse(reader, "cache_size", "not a whole number of sets of %u 128-byte lines in each of %u parts",
                      shape.ways, parts);
    return shape;
}

static bool resolve(struct gpu_sim_config *config, struct sim_settings *settings, struct error *err)
{
    static const char *const fetch_bytes[] = {"32", "64", "128", NULL};
    struct config_reader reader = {.settings = settings, .section = "gpu", .err = err};
    config->partitions = config_integer(&reader, "l2_cache/partitions", 1, 1, GPU_SIM_MAX_PARTITIONS);
    config->flushes = config_flag(&reader, "l2_cache/flush_each_launch", false);
    config->fetch_sectors = 1U << config_choice(&reader, "dram/fetch_bytes", fetch_bytes);
    config->l1 = read_shape(&reader, "gpu/l1_cache", 1);
    config->l2 = read_shape(&reader, "gpu/l2_cache", config->partitions);

    g_autoptr(GPtrArray) list = sim_settings_list(settings);
    for (unsigned i = 0; i < list->len && !reader.failed; i++) {
        const struct sim_setting *setting = list->pdata[i];
        if (!setting->used && !setting->built_in)
            text_message("%s: not modelled for a GPU: %s", setting->origin, setting->key);
    }
    return !reader.failed;
}

bool gpu_sim_config_load(struct gpu_sim_config *config, const char *name, const char *const *overrides,
                         struct error *err)
{
    struct sim_settings *settings = sim_settings_load(name, err);
    bool ok = settings != NULL;
    for (; ok && overrides && *overrides; overrides++)
        ok = sim_settings_override(settings, *overrides, err);
    ok = ok && (resolve(config, settings, err) || error_wrap(err, "%s does not describe a GPU", name));
    sim_settings_free(settings);
    return ok;
}
