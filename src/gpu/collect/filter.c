/* The table of kernels, and the choice of launches to measure. */
#include "gpu/collect/launch.h"

#include "gpu/settings.h"
#include "nvtx/hooks.h"

#include <dlfcn.h>
#include <regex.h>
#include <stdatomic.h>
#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* NCCL, NVSHMEM, MSCCL++, DeepEP, and the peer-to-peer reductions of PyTorch, vLLM, TensorRT-LLM and XLA. */
#define KNOWN_COLLECTIVES \
    "nccl|nvshmem|msccl|deep_ep|cross_device_reduce|multimem_|reduce_?scatter|(^|[^a-z])all_?(reduce|gather|to_?all)"

struct kernel_entry {
    struct kernel kernel;
    UT_hash_handle hh;
    char name[];
};

struct pattern {
    bool given;
    regex_t regex;
};

static struct {
    struct pattern wanted, known_collectives, user_collectives;
    uint64_t first, end, every;
    bool by_range;
    atomic_bool paused;
    _Atomic uint64_t candidates;
    char *(*demangle)(const char *name, char *buffer, size_t *bytes, int *status);
} filter;

static struct kernel_entry *kernels;
static pthread_mutex_t kernels_lock = PTHREAD_MUTEX_INITIALIZER;

static bool pattern_compile(struct pattern *pattern, const char *text, int flags)
{
    pattern->given = text != NULL;
    if (text && regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB | flags) != 0)
        return gpu_problem("'%s' is not a regular expression", text);
    return true;
}

/* Users write patterns for the names that reports show, which are demangled. */
static bool pattern_matches(const struct pattern *pattern, const char *name)
{
    if (!pattern->given)
        return false;
    if (regexec(&pattern->regex, name, 0, NULL, 0) == 0)
        return true;
    bool mangled = strncmp(name, "_Z", 2) == 0;
    char *plain = mangled && filter.demangle ? filter.demangle(name, NULL, NULL, NULL) : NULL;
    bool matches = plain && regexec(&pattern->regex, plain, 0, NULL, 0) == 0;
    free(plain);
    return matches;
}

bool filter_start(void)
{
    filter.first = gpu_setting(GPU_FIRST_LAUNCH_VARIABLE, 0);
    filter.end = gpu_setting(GPU_END_LAUNCH_VARIABLE, UINT64_MAX);
    filter.every = gpu_setting(GPU_EVERY_VARIABLE, 1);
    filter.paused = gpu_setting(GPU_WAIT_VARIABLE, 0) != 0;
    filter.by_range = getenv(NVTX_RANGE_VARIABLE) != NULL;

    const char *wanted = getenv(GPU_KERNEL_VARIABLE);
    const char *collectives = getenv(GPU_COLLECTIVES_VARIABLE);
    void *runtime = wanted || collectives ? dlopen("libstdc++.so.6", RTLD_LAZY) : NULL;
    if (runtime)
        *(void **)&filter.demangle = dlsym(runtime, "__cxa_demangle");
    return pattern_compile(&filter.wanted, wanted, 0) && pattern_compile(&filter.user_collectives, collectives, 0) &&
           pattern_compile(&filter.known_collectives, KNOWN_COLLECTIVES, REG_ICASE);
}

bool filter_wants(const char *kernel)
{
    return !filter.wanted.given || pattern_matches(&filter.wanted, kernel);
}

static struct kernel_entry *kernel_add(const char *name, size_t length)
{
    struct kernel_entry *entry = gpu_allocate(1, sizeof *entry + length + 1);
    if (!entry)
        return NULL;
    memcpy(entry->name, name, length + 1);
    entry->kernel = (struct kernel){
        .id = HASH_COUNT(kernels) + 1,
        .name = entry->name,
        .wanted = filter_wants(name),
        .collective =
            pattern_matches(&filter.known_collectives, name) || pattern_matches(&filter.user_collectives, name),
    };
    HASH_ADD_KEYPTR(hh, kernels, entry->name, length, entry);
    struct gpu_kernel_record record = {.id = entry->kernel.id, .collective = entry->kernel.collective};
    gpu_record_text(GPU_RECORD_KERNEL, &record, sizeof record, name);
    return entry;
}

struct kernel *kernel_find(const char *name)
{
    size_t length = strlen(name);
    struct kernel_entry *entry = NULL;
    pthread_mutex_lock(&kernels_lock);
    HASH_FIND(hh, kernels, name, length, entry);
    if (!entry)
        entry = kernel_add(name, length);
    pthread_mutex_unlock(&kernels_lock);
    return entry ? &entry->kernel : NULL;
}

void filter_set_profiling(bool on)
{
    filter.paused = !on;
}

bool filter_open(uint32_t path)
{
    return !filter.paused && (!filter.by_range || nvtx_path_selected(path));
}

bool filter_select(struct kernel *kernel, uint32_t path)
{
    static struct kernel any_graph;
    if (!filter_open(path) || (kernel ? !kernel->wanted : filter.wanted.given))
        return false;
    uint64_t number = filter.candidates++;
    if (number < filter.first || number >= filter.end)
        return false;
    /* Counting by kernel keeps every kernel in the sample, even where N divides the length of the program's loop. */
    return (kernel ? kernel : &any_graph)->candidates++ % filter.every == 0;
}
