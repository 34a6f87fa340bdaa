/* Repeated string instructions, gathers, scatters, masked accesses and tiles, which are counted after they have run. */
#include <sys/mman.h>

#include "cpu/probes/footprint.h"
#include "cpu/probes/streaming.h"

struct variable_block {
    struct variable_access access;
    uint32_t block;
};

static struct variable_block *variable_blocks;
static uint32_t variable_block_count;

void variable_init(void)
{
    variable_blocks = memory_reserve(MAX_VARIABLE_BLOCKS * sizeof *variable_blocks, PROT_READ | PROT_WRITE);
}

void variable_emit(struct builder *builder, const struct instruction *instruction)
{
    const struct variable_access *access = &instruction->variable;
    struct code *code = &builder->hot;
    if (variable_block_count == MAX_VARIABLE_BLOCKS)
        engine_fail("the program ran more than a million distinct string, gather and masked instructions", NULL);
    variable_blocks[variable_block_count] = (struct variable_block){*access, builder->id};
    measure.extras[builder->id].ending = variable_block_count;
    __atomic_store_n(&variable_block_count, variable_block_count + 1, __ATOMIC_RELEASE);

    if (access->type == VARIABLE_STRING) {
        emit_slot(code, OP_STORE, RCX, PROBE_SLOT(saved_count));
        return;
    }
    builder_address(builder, &instruction->accesses[0].address, 0);
    emit_slot(code, OP_STORE, SCRATCH, PROBE_SLOT(saved_address));
    if (access->type == VARIABLE_TILE)
        emit_store_tile_shapes(code, PROBE_SLOT(saved_mask));
    else if (access->mask_source == MASK_OPMASK)
        emit_store_opmask(code, access->mask_register, PROBE_SLOT(saved_mask));
    else if (access->mask_source == MASK_YMM)
        emit_store_vector(code, access->mask_register, 32, PROBE_SLOT(saved_mask));
    else if (access->mask_source == MASK_XMM && access->element_size > 1)
        emit_store_vector(code, access->mask_register, 16, PROBE_SLOT(saved_mask));
    else /* maskmovdqu and maskmovq, which do not imply AVX */
        emit_slot(code, access->mask_source == MASK_MMX ? OP_STORE_MMX : OP_STORE_SSE, access->mask_register,
                  PROBE_SLOT(saved_mask));
    if (access->type == VARIABLE_GATHER)
        emit_store_vector(code, access->index_register, access->index_bytes, PROBE_SLOT(saved_indices));
}

static void tally(struct thread *thread, uint32_t index, unsigned kind, uint64_t size, uint64_t count)
{
    struct probe_thread *probe = probe_of(thread);
    cpu_traffic_add(&probe->variable_traffic[index], kind, size, count);
    probe->variable_sums.reads += kind & STREAM_READ ? count : 0;
    probe->variable_sums.writes += kind & STREAM_WRITE ? count : 0;
}

static void touch(struct thread *thread, const struct stream_run *run)
{
    if (thread->variant & PROBE_STREAM)
        streaming_event(thread, STREAM_EVENT_RUN, 0, run, sizeof *run / sizeof(uint64_t));
    else
        footprint_mark_run(run);
}

static void touch_once(struct thread *thread, unsigned kind, uint64_t address, unsigned size, bool continued)
{
    touch(thread, &(struct stream_run){address, address, 1, (int16_t)size, (uint16_t)size, (uint16_t)kind, continued});
}

static void count_string(struct thread *thread, uint32_t index, const struct variable_access *access)
{
    uint64_t width = access->narrow ? UINT32_MAX : UINT64_MAX;
    uint64_t count = (probe_of(thread)->saved_count - thread->registers[RCX]) & width;
    if (count == 0)
        return;
    int step = thread->flags & FLAG_DIRECTION ? -access->element_size : access->element_size;
    uint64_t source = (thread->registers[RSI] - count * (uint64_t)step) & width;
    uint64_t destination = (thread->registers[RDI] - count * (uint64_t)step) & width;
    tally(thread, index, access->source_kind, access->element_size, count);
    tally(thread, index, access->destination_kind, access->element_size, count);

    struct stream_run run = {source, destination, count, (int16_t)step, access->element_size, access->source_kind};
    if (access->destination_kind == STREAM_READ) {
        /* cmps and scas read at rdi, and a run has one place to read from. */
        if (access->source_kind)
            touch(thread, &run);
        run.read_address = destination;
    }
    run.kind |= access->destination_kind;
    touch(thread, &run);
}

static uint64_t low_bits(unsigned count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

/* A bit for each element in memory that the mask selects. */
static uint64_t active_elements(const struct probe_thread *probe, const struct variable_access *access)
{
    uint64_t lanes = 0;
    if (access->mask_source == MASK_OPMASK)
        lanes = *(const uint64_t *)probe->saved_mask & low_bits(access->lanes);
    else
        for (unsigned i = 0; i < access->lanes; i++)
            lanes |= (uint64_t)(probe->saved_mask[(i + 1) * access->element_size - 1] >> 7) << i;
    if (access->type == VARIABLE_PACKED)
        return low_bits((unsigned)__builtin_popcountll(lanes));
    uint64_t elements = 0;
    for (unsigned first = 0; first < access->lanes; first += access->elements)
        elements |= lanes >> first;
    return elements & low_bits(access->elements);
}

static void count_gather(struct thread *thread, uint32_t index, const struct variable_access *access)
{
    const struct probe_thread *probe = probe_of(thread);
    uint64_t active = active_elements(probe, access);
    tally(thread, index, access->kind, access->element_size, (uint64_t)__builtin_popcountll(active));
    for (; active; active &= active - 1) {
        int lane = __builtin_ctzll(active);
        int64_t offset = access->index_size == sizeof(int32_t) ? ((const int32_t *)probe->saved_indices)[lane]
                                                               : ((const int64_t *)probe->saved_indices)[lane];
        uint64_t address = probe->saved_address + (uint64_t)offset * access->scale;
        touch_once(thread, access->kind, access->narrow ? (uint32_t)address : address, access->element_size, false);
    }
}

/* One access, of the bytes that the mask selects. */
static void count_masked(struct thread *thread, uint32_t index, const struct variable_access *access)
{
    const struct probe_thread *probe = probe_of(thread);
    uint64_t active = active_elements(probe, access);
    if (active)
        tally(thread, index, access->kind, (uint64_t)__builtin_popcountll(active) * access->element_size, 1);
    for (bool continued = false; active; continued = true) {
        uint64_t rest = active & (active + (active & -active)); /* without its lowest run of ones */
        touch_once(thread, access->kind,
                   probe->saved_address + (uint64_t)__builtin_ctzll(active) * access->element_size,
                   (unsigned)__builtin_popcountll(active ^ rest) * access->element_size, continued);
        active = rest;
    }
}

/* An access for each row. */
static void count_tile(struct thread *thread, uint32_t index, const struct variable_access *access)
{
    enum { TILES = 16 };
    const struct probe_thread *probe = probe_of(thread);
    const struct {
        uint8_t header[16];
        uint16_t row_bytes[TILES];
        uint8_t rows[TILES];
    } *shapes = (const void *)probe->saved_mask;
    uint64_t stride = access->scale ? thread->registers[access->index_register] * access->scale : 0;
    unsigned size = shapes->row_bytes[access->tile];
    tally(thread, index, access->kind, size, shapes->rows[access->tile]);
    for (unsigned row = 0; row < shapes->rows[access->tile]; row++)
        touch_once(thread, access->kind, probe->saved_address + row * stride, size, false);
}

void variable_count(struct thread *thread, uint32_t block, bool finished)
{
    uint32_t index = measure.extras[block].ending;
    const struct variable_access *access = &variable_blocks[index].access;
    if (access->type == VARIABLE_STRING)
        count_string(thread, index, access);
    else if (finished && access->type == VARIABLE_GATHER)
        count_gather(thread, index, access);
    else if (finished && access->type == VARIABLE_TILE)
        count_tile(thread, index, access);
    else if (finished)
        count_masked(thread, index, access);
}

void variable_write(struct output *output, const struct probe_thread *probe, void (*describe)(uint32_t block))
{
    uint32_t count = __atomic_load_n(&variable_block_count, __ATOMIC_ACQUIRE);
    for (uint32_t i = 0; i < count; i++) {
        const struct cpu_traffic *traffic = &probe->variable_traffic[i];
        if (traffic->read_bytes || traffic->write_bytes) {
            describe(variable_blocks[i].block);
            struct cpu_variable_record record = {variable_blocks[i].block, *traffic};
            output_record(output, CPU_RECORD_VARIABLE, &record, sizeof record, NULL);
        }
    }
}
