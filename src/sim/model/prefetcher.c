#include "sim/model/prefetcher.h"

/* The low bits of four flows' lines. */
typedef uint32_t flow_keys __attribute__((vector_size(16)));

enum { KEYS_PER_VECTOR = sizeof(flow_keys) / sizeof(uint32_t) };

struct flow {
    uint64_t line;
    int32_t stride;
    uint32_t ahead; /* steps beyond `line` that were already asked for */
};

struct prefetcher {
    struct sim_prefetch_config config;
    uint64_t page_lines;
    unsigned next_replaced, last_matched;
    flow_keys keys[SIM_MAX_PREFETCH_FLOWS / KEYS_PER_VECTOR];
    struct flow flows[];
};

struct prefetcher *prefetcher_new(const struct sim_prefetch_config *config, unsigned line_shift)
{
    struct prefetcher *prefetcher = sim_allocated(calloc(1, sizeof *prefetcher + config->flows * sizeof(struct flow)));
    prefetcher->config = *config;
    prefetcher->page_lines = UINT64_C(1) << (SIM_PAGE_SHIFT - line_shift);
    return prefetcher;
}

/* Most misses of an irregular program are near no flow, which this finds out a vector at a time. */
static bool may_be_near(const struct prefetcher *prefetcher, uint64_t line)
{
    uint32_t reach = (uint32_t)prefetcher->page_lines;
    flow_keys near = {0};
    for (unsigned i = 0; i * KEYS_PER_VECTOR < prefetcher->config.flows; i++)
        near |= (flow_keys)((((uint32_t)line + reach - prefetcher->keys[i]) & -(2 * reach)) == 0);
    return near[0] | near[1] | near[2] | near[3];
}

static void move_flow(struct prefetcher *prefetcher, struct flow *flow, uint64_t line)
{
    size_t index = (size_t)(flow - prefetcher->flows);
    flow->line = line;
    /* A store of one key would stall the next load of its whole vector. */
    flow_keys *keys = &prefetcher->keys[index / KEYS_PER_VECTOR];
    flow_keys chosen = (flow_keys)((flow_keys){0, 1, 2, 3} == (uint32_t)(index % KEYS_PER_VECTOR));
    *keys = (*keys & ~chosen) | ((uint32_t)line & chosen);
}

static struct flow *nearest_flow(struct prefetcher *prefetcher, uint64_t line)
{
    struct flow *nearest = &prefetcher->flows[prefetcher->last_matched];
    if (nearest->line + nearest->stride == line)
        return nearest;
    if (!may_be_near(prefetcher, line))
        return NULL;
    nearest = NULL;
    uint64_t least = prefetcher->page_lines;
    for (unsigned i = 0; i < prefetcher->config.flows; i++) {
        uint64_t distance = (uint64_t)__builtin_llabs((int64_t)(line - prefetcher->flows[i].line));
        if (distance < least) {
            least = distance;
            nearest = &prefetcher->flows[i];
            prefetcher->last_matched = i;
        }
    }
    return nearest;
}

unsigned prefetcher_train(struct prefetcher *prefetcher, uint64_t line, uint64_t *lines)
{
    struct flow *flow = nearest_flow(prefetcher, line);
    if (!flow) {
        flow = &prefetcher->flows[prefetcher->next_replaced++];
        *flow = (struct flow){0};
        move_flow(prefetcher, flow, line);
        if (prefetcher->next_replaced == prefetcher->config.flows)
            prefetcher->next_replaced = 0;
        return 0;
    }
    int32_t stride = (int32_t)(line - flow->line);
    if (stride == 0)
        return 0;
    move_flow(prefetcher, flow, line);
    if (stride != flow->stride) {
        *flow = (struct flow){.line = line, .stride = stride};
        return 0;
    }
    flow->ahead -= flow->ahead > 0;
    unsigned count = 0;
    while (flow->ahead < prefetcher->config.degree) {
        uint64_t next = line + (int64_t)stride * (flow->ahead + 1);
        if ((int64_t)next < 0 || (prefetcher->config.stop_at_page && (next ^ line) >= prefetcher->page_lines))
            break;
        lines[count++] = next;
        flow->ahead++;
    }
    return count;
}
