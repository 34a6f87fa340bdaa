#include "sim/model/block.h"

struct block *block_new(const struct stream_block *source)
{
    struct block *block = SIM_NEW(struct block, 1);
    block->source = source;
    block->branch.expected = PREDICTOR_NOTHING;
    for (const struct stream_access *access = source->accesses; access < source->accesses + source->access_count;
         access++) {
        block->tally[SIM_READ][block_size_class(access->size)] += (access->kind & STREAM_READ) != 0;
        block->tally[SIM_WRITE][block_size_class(access->size)] += (access->kind & STREAM_WRITE) != 0;
    }
    return block;
}

void block_free(struct block *block)
{
    if (block)
        free(block->sites);
    free(block);
}
