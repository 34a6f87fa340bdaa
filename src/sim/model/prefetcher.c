#include "sim/model/prefetcher.h"

struct flow {
    uint64_t line;
    int32_t stride;
    uint32_t ahead; /* steps beyond `line` that were already asked for */
};

struct prefetcher {
    struct sim_prefetch_config config;
    uint64_t page_lines;
    unsigned next_replaced, last_matched;
    struct flow flows[];
};

struct prefetcher *prefetcher_new(const struct sim_prefetch_config *config, unsigned line_shift)
{
    struct prefetcher *prefetcher = sim_allocated(calloc(1, sizeof *prefetcher + config->flows * sizeof(struct flow)));
    prefetcher->config = *config;
    prefetcher->page_lines = UINT64_C(1) << (SIM_PAGE_SHIFT - line_shift);
    return prefetcher;
}

static struct flow *nearest_flow(struct prefetcher *prefetcher, uint64_t line)
{
    struct flow *nearest = &prefetcher->flows[prefetcher->last_matched];
    if (nearest->line + nearest->stride == line)
        return nearest;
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
        prefetcher->flows[prefetcher->next_replaced++] = (struct flow){.line = line};
        if (prefetcher->next_replaced == prefetcher->config.flows)
            prefetcher->next_replaced = 0;
        return 0;
    }
    int32_t stride = (int32_t)(line - flow->line);
    if (stride == 0)
        return 0;
    if (stride != flow->stride) {
        *flow = (struct flow){.line = line, .stride = stride};
        return 0;
    }
    flow->line = line;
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
