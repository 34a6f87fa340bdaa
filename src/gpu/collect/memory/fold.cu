/* See fold.h. Built as one fatbin, which the collector carries. */
#include "gpu/collect/memory/copies.cuh"
#include "gpu/collect/memory/journal.cuh"
#include "gpu/collect/memory/ledger.cuh"
#include "gpu/collect/memory/sets.cuh"

namespace
{

constexpr unsigned TILES_PER_PAGE = PAGE_WORDS / (2 * CELL_WORDS);
constexpr unsigned TILES_PER_CHUNK = TILES_PER_PAGE / CHUNKS_PER_PAGE;

struct sector_counts {
    unsigned all, read, written;
    u64 fresh; /* in lane n, of set n */
};

/* A small launch's fold is a chain of waits for memory, so a tile goes to two warps that wait side by side: one for the
 * working sets, and its partner for the ledger. */
constexpr unsigned WARPS_PER_TILE = 2;

__device__ bool keeps_ledger()
{
    return threadIdx.x / WARP_LANES % WARPS_PER_TILE;
}

__device__ void wait_for_partner()
{
    constexpr unsigned THREADS = WARPS_PER_TILE * WARP_LANES;
    asm volatile("bar.sync %0, %1;" : : "r"(1 + threadIdx.x / THREADS), "n"(THREADS) : "memory");
}

/* The warps take one tile's bits out of the page, and add them to every set and to the ledger. */
__device__ void fold_tile(const fold_parameters &p, unsigned tile, unsigned pages, sector_counts &counts)
{
    uint4 *pairs = at<uint4>(p.probe.pages) + (size_t)tile * TILE_LOADS * WARP_LANES + lane_number();
    unsigned granule = __ldcg(&at<probe_pool>(p.probe.pool)->granule_of_page[tile / TILES_PER_PAGE]);
    uint4 loaded[TILE_LOADS];
    for (unsigned i = 0; i < TILE_LOADS; i++)
        loaded[i] = __ldcg(&pairs[i * WARP_LANES]);
    u64 tile_of_address = (u64)granule * TILES_PER_PAGE + tile % TILES_PER_PAGE;
    bool has_address = tile / TILES_PER_PAGE != SINK_PAGE;
    wait_for_partner(); /* who must have loaded the bits before they are cleared */
    if (keeps_ledger()) {
        if (has_address)
            add_to_ledger(p, tile_of_address, pages, loaded);
        return;
    }

    tile_bits bits;
    for (unsigned i = 0; i < TILE_LOADS; i++) {
        u64 read = (u64)loaded[i].z << 32 | loaded[i].x, written = (u64)loaded[i].w << 32 | loaded[i].y;
        bits.words[i] = read | written;
        if (bits.words[i])
            pairs[i * WARP_LANES] = uint4{};
        counts.read += __popcll(read);
        counts.written += __popcll(written);
        counts.all += __popcll(bits.words[i]);
    }
    if (has_address)
        counts.fresh += add_to_sets(p, tile_of_address, bits);
}

__device__ void add_to_result(fold_lane *lane, unsigned word, u64 amount)
{
    if (amount)
        atomicAdd((u64 *)&lane->result[word], amount);
}

__device__ void fold_pages(const fold_parameters &p, fold_lane *lane)
{
    const probe_pool *pool = at<probe_pool>(p.probe.pool);
    unsigned pages = min(__ldcg(&pool->pages_taken), __ldcg(&pool->page_limit)), tiles = pages * TILES_PER_PAGE;
    unsigned teams = thread_count() / WARP_LANES / WARPS_PER_TILE;
    sector_counts counts = {};

    /* Each lane of the warp looks at the stamp of one of the warp's tiles. */
    for (unsigned first = thread_number() / WARP_LANES / WARPS_PER_TILE; first < tiles; first += teams * WARP_LANES) {
        unsigned mine = first + lane_number() * teams;
        bool stamped = mine < tiles && __ldcg(&pool->stamps[mine / TILES_PER_CHUNK].value) == p.probe.stamp;
        for (unsigned left = __ballot_sync(ALL_LANES, stamped); left; left &= left - 1) {
            unsigned tile = first + (__ffs(left) - 1) * teams;
            fold_tile(p, tile, pages, counts);
            if (tile / TILES_PER_PAGE == SINK_PAGE)
                atomicOr((u64 *)&lane->result[RESULT_LOSSES], LOST_PAGES);
        }
    }
    if (!__any_sync(ALL_LANES, counts.all))
        return;
    unsigned all = warp_sum(counts.all), read = warp_sum(counts.read);
    unsigned written = warp_sum(counts.written);
    if (lane_number() < 3)
        add_to_result(lane, RESULT_SECTORS + lane_number(),
                      lane_number() == 0   ? all
                      : lane_number() == 1 ? read
                                           : written);
    if (lane_number() < p.set_count) {
        add_to_result(lane, RESULT_NEW_SECTORS + lane_number(), counts.fresh % NO_ROOM);
        if (counts.fresh >= NO_ROOM)
            atomicOr((u64 *)&lane->result[RESULT_NEW_SECTORS + lane_number()], SET_OVERFLOWED);
    }
}

__device__ void fold_counters(const fold_parameters &p, fold_lane *lane)
{
    uint64_t *counters = at<probe_lane>(p.probe.lane)->counters;
    unsigned words = COUNTER_COUNT * p.slot_count;
    /* From the far end of the grid, whose warps are the least likely to have a tile. */
    for (unsigned i = thread_count() - 1 - thread_number(); i < words * p.counter_copies; i += thread_count()) {
        u64 count = __ldcg(&counters[i]);
        if (count) {
            counters[i] = 0;
            add_to_result(lane, RESULT_COUNTERS + i % words, count);
        }
    }
}

/* memlens_copies empties the table of what was logged, so this has work only if some copies were not. */
__device__ void forget_unlogged_copies(const fold_parameters &p, fold_lane *lane)
{
    if (!p.probe.copy_table || at<probe_lane>(p.probe.lane)->copies_logged <= p.probe.copy_log_size)
        return;
    for (unsigned i = thread_number(); i < p.probe.copy_table_size + COPY_TABLE_PROBES; i += thread_count())
        at<probe_copy_count>(p.probe.copy_table)[i] = {};
    if (thread_number() == 0)
        atomicOr((u64 *)&lane->result[RESULT_LOSSES], LOST_COPIES);
}

/* Lets later launches try again for the pages that this one did not get. */
__device__ void forget_sink(const fold_parameters &p)
{
    uint32_t *directory = at<uint32_t>(p.probe.directory);
    for (unsigned i = threadIdx.x; i < GRANULES; i += blockDim.x)
        if (directory[i] == SINK_PAGE * PAGE_WORDS)
            directory[i] = PAGE_ABSENT;
}

__device__ volatile fold_notices *notices_of(const fold_parameters &p)
{
    return at<fold_notices>(p.ring + p.ring_words * sizeof(u64));
}

__device__ u64 now_ns()
{
    u64 time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

/* The host empties the ring in order. The wait is bounded, and made only once, as the host may be waiting for the GPU.
 */
__device__ bool wait_for_room(const fold_parameters &p, u64 last_position)
{
    constexpr u64 PATIENCE_NS = 10ULL * 1000 * 1000 * 1000;
    const volatile u64 *word = at<u64>(p.ring) + (last_position & (p.ring_words - 1));
    for (u64 start = now_ns(); *word != RESULT_PENDING;) {
        if (notices_of(p)->dropped || now_ns() - start > PATIENCE_NS) {
            notices_of(p)->dropped = 1;
            return false;
        }
    }
    return true;
}

__device__ void publish(const fold_parameters &p, fold_lane *lane)
{
    probe_lane *probes = at<probe_lane>(p.probe.lane);
    const probe_pool *pool = at<probe_pool>(p.probe.pool);
    unsigned words = RESULT_COUNTERS + COUNTER_COUNT * p.slot_count;
    u64 position = lane->ring_position;
    bool lost_pages = false;
    bool dropped = p.tag && __syncthreads_or(threadIdx.x == 0 && !wait_for_room(p, position + words - 1));
    for (unsigned i = threadIdx.x; i < words; i += blockDim.x) {
        u64 value = i == RESULT_PAGES_TAKEN   ? __ldcg(&pool->pages_taken)
                    : i == RESULT_CELLS_TAKEN ? __ldcg(&pool->cells_taken)
                                              : __ldcg(&lane->result[i]);
        if (i == RESULT_TAG && p.tag)
            value = (u64)notices_of(p)->round << 32 | p.tag;
        lost_pages |= i == RESULT_LOSSES && value & LOST_PAGES;
        lane->result[i] = 0;
        if (!dropped)
            at<u64>(p.ring)[(position + i) & (p.ring_words - 1)] = value;
    }
    if (__syncthreads_or(lost_pages))
        forget_sink(p);
    if (threadIdx.x == 0) {
        lane->ring_position = dropped ? position : position + words;
        lane->blocks_done = 0;
        probes->copies_logged = probes->journal_chunks_taken = 0;
    }
}

} // namespace

extern "C" __global__ void __launch_bounds__(FOLD_THREADS) memlens_fold(const __grid_constant__ fold_parameters p)
{
    /* It may have started before the probed kernel ended, so it also reads what probes write past L1. */
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" : : : "memory");
#endif
    fold_lane *lane = fold_lane_of(p);
    fold_counters(p, lane);
    fold_pages(p, lane);
    forget_unlogged_copies(p, lane);

    __syncthreads();
    bool last = false;
    if (threadIdx.x == 0) {
        /* One ordered atomic costs much less than the two full fences that CUDA C++ would put around it. */
        unsigned done;
        asm volatile("atom.acq_rel.gpu.global.add.u32 %0, [%1], 1;" : "=r"(done) : "l"(&lane->blocks_done) : "memory");
        last = done == gridDim.x - 1;
    }
    if (__syncthreads_or(last))
        publish(p, lane);
}

extern "C" __global__ void __launch_bounds__(FOLD_THREADS) memlens_journal(const __grid_constant__ fold_parameters p)
{
    count_journal(p);
}

extern "C" __global__ void __launch_bounds__(FOLD_THREADS) memlens_copies(const __grid_constant__ fold_parameters p)
{
    empty_journal(p);
    unsigned logged = at<probe_lane>(p.probe.lane)->copies_logged;
    unsigned count = min(logged & (COPIES_OVERFLOWED - 1), p.probe.copy_log_size);
    for (unsigned i = thread_number() / WARP_LANES; i < count; i += thread_count() / WARP_LANES)
        account_for_copy(p, at<probe_copy>(p.probe.copy_log)[i]);
}

extern "C" __global__ void __launch_bounds__(FOLD_THREADS) memlens_constants(const __grid_constant__ fold_parameters p)
{
    for (unsigned i = thread_number(); i < p.constant_bytes; i += thread_count())
        at<uint8_t>(p.constants_to)[i] = at<uint8_t>(p.constants_from)[i];
}

extern "C" __global__ void __launch_bounds__(FOLD_THREADS) memlens_handover(const __grid_constant__ fold_parameters p)
{
    if (threadIdx.x == 0) {
        fold_lane_of(p)->handed_over = p;
        at<probe_lane>(p.probe.lane)->counters[SLOT_STARTED] = 1;
    }
}

extern "C" __global__ void memlens_round(const __grid_constant__ fold_parameters p)
{
    notices_of(p)->round = notices_of(p)->round + 1;
}

extern "C" __global__ void memlens_placeholder(placeholder)
{
}
