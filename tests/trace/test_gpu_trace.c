/* Made-up ring records go through the codec and a file, and must come back as the addresses that they stood for. */
#include <stdio.h>

#include "gpu/ring/codec.h"
#include "gpu/trace/file.h"
#include "gpu/trace/reader.h"
#include "guest/records.h"
#include "memsys/warp_trace.h"
#include "sim/gpu/replay.h"
#include "support/testing.h"

enum { ACCESSES = 3000, CHUNKS = 6, SLOTS = 4, BULK_SLOT = 3, TAG = 0x1234, FUZZ_ROUNDS = 400 };

static const struct probe_slot slots[SLOTS] = {
    {0},
    {0x10, 0, SPACE_GLOBAL, ACCESS_READ, 4, WARP_LANES},
    {0x20, 0, SPACE_GLOBAL, ACCESS_WRITE, 16, WARP_LANES},
    {0x30, 0, SPACE_GLOBAL, ACCESS_READ, 0, 1},
};

struct made_up {
    struct trace_head head;
    size_t count;
    struct gpu_trace_piece pieces[WARP_LANES];
};

static uint64_t random_address(GRand *chance)
{
    uint64_t high = g_rand_boolean(chance) ? 0x7f00 : (uint64_t)g_rand_int_range(chance, 0, 0x8000);
    return high << 32 | (g_rand_int(chance) & (g_rand_boolean(chance) ? 0xff0 : ~0xfU));
}

static void make_up(GRand *chance, uint32_t time_ns, struct made_up *access, GArray *words)
{
    static const int32_t strides[] = {0, 16, 32, 48, -16, 1 << 30, TRACE_SCATTERED};
    uint64_t address = random_address(chance), record[TRACE_MAX_RECORD_WORDS] = {0}, *tail = record + TRACE_CELL_WORDS;
    struct trace_head *head = &access->head;
    *head = (struct trace_head){
        .mask =
            g_rand_boolean(chance) ? UINT32_MAX : g_rand_int(chance) | 1U << g_rand_int_range(chance, 0, WARP_LANES),
        .warp = (uint8_t)g_rand_int_range(chance, 0, 3),
        .sm = (uint8_t)g_rand_int_range(chance, 130, 133),
        .address_low = (uint32_t)address,
        .address_high = (uint16_t)(address >> 32),
        .slot = (uint16_t)g_rand_int_range(chance, 1, SLOTS),
        .stride = strides[g_rand_int_range(chance, 0, G_N_ELEMENTS(strides))],
        .tag = TAG,
        .time_ns = time_ns,
        .block = g_rand_boolean(chance) ? 0 : g_rand_int(chance) / 2,
    };
    access->count = 0;
    if (head->slot == BULK_SLOT) {
        head->mask = 1;
        head->stride = TRACE_COPY;
        tail[0] = COPY_BULK;
        tail[1] = (uint64_t)g_rand_int_range(chance, 1, 100);
        access->pieces[access->count++] = (struct gpu_trace_piece){address, (uint32_t)tail[1] * 16};
    }
    for (uint32_t lane = 0; head->slot != BULK_SLOT && lane < WARP_LANES; lane++) {
        if (!(head->mask >> lane & 1))
            continue;
        uint64_t own = address >> 32 << 32 | (uint32_t)(address + (uint64_t)lane * (uint32_t)head->stride);
        if (head->stride == TRACE_SCATTERED)
            own = tail[access->count] = random_address(chance);
        access->pieces[access->count++] = (struct gpu_trace_piece){own, slots[head->slot].bytes};
    }
    memcpy(record, head, sizeof *head);
    g_array_append_vals(words, record, trace_record_words(head->mask, head->stride));
}

static void append(GString *file, uint32_t type, const void *payload, size_t size)
{
    g_string_append_len(file, (const char *)&(struct record_head){type, (uint32_t)size}, sizeof(struct record_head));
    g_string_append_len(file, payload, (gssize)size);
    while (file->len % RECORDS_ALIGNMENT)
        g_string_append_c(file, 0);
}

/* Access i is made at i steps of 2^22 ns, so the GPU's timer wraps. Two launches share a tag, as a graph's may. */
static GString *make_file(struct made_up *accesses, unsigned count)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    GString *file = g_string_new(GPU_TRACE_MAGIC);
    struct {
        struct trace_file_code head;
        struct probe_slot slots[SLOTS];
        char name[8];
    } code = {{SLOTS}, .name = "kernel"};
    memcpy(code.slots, slots, sizeof slots);
    append(file, TRACE_FILE_CODE, &code, sizeof code);

    struct trace_coder *coder = trace_coder_new();
    for (unsigned first = 0; first < count; first += count / CHUNKS) {
        g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        unsigned end = first + count / CHUNKS;
        for (unsigned i = first; i < end; i++)
            make_up(chance, (i + 700) << 22, &accesses[i], words);
        size_t bytes;
        struct trace_chunk *chunk = trace_pack(coder, (const uint64_t *)words->data, words->len, &bytes);
        chunk->seen_ns = (uint64_t)(end - 1) << 22;
        append(file, TRACE_FILE_CHUNK, chunk, bytes);
    }
    trace_coder_free(coder);
    for (uint64_t index = 0; index < 2; index++)
        append(file, TRACE_FILE_LAUNCH, &(struct trace_file_launch){index, count / 2, .tag = TAG},
               sizeof(struct trace_file_launch));
    append(file, TRACE_FILE_END, &(struct trace_file_end){true}, sizeof(struct trace_file_end));
    return file;
}

static struct gpu_trace *open_bytes(const char *bytes, size_t size, struct error *err)
{
    const char *path = testing_path("made-up.trace");
    remove(path);
    assert_true(g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    return gpu_trace_open(path, err);
}

static void check_sectors(struct gpu_trace *trace, const struct made_up *expected)
{
    g_autoptr(GHashTable) touched = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < expected->count; i++)
        for (uint64_t byte = 0; byte < expected->pieces[i].bytes; byte++)
            g_hash_table_add(touched, GSIZE_TO_POINTER((expected->pieces[i].address + byte) / 32));
    const uint64_t *sectors;
    size_t count = gpu_trace_sectors(trace, &sectors);
    assert_int_equal(count, g_hash_table_size(touched));
    for (size_t i = 0; i < count; i++)
        assert_true(g_hash_table_contains(touched, GSIZE_TO_POINTER(sectors[i])) &&
                    (!i || sectors[i] > sectors[i - 1]));
}

static void test_accesses_come_back_as_they_were_made(void **state)
{
    static struct made_up accesses[ACCESSES];
    struct error err;
    g_autoptr(GString) file = make_file(accesses, ACCESSES);
    struct gpu_trace *trace = open_bytes(file->str, file->len, &err);
    assert_non_null(trace);
    for (unsigned i = 0; i < ACCESSES; i++) {
        const struct gpu_trace_access *access = gpu_trace_next(trace);
        const struct trace_head *head = &accesses[i].head;
        assert_non_null(access);
        assert_int_equal(access->launch->index, i / (ACCESSES / 2));
        assert_true(access->sm == head->sm && access->warp == head->warp && access->block == head->block);
        assert_true(access->mask == head->mask && access->slot->offset == slots[head->slot].offset);
        assert_int_equal(access->time_ns, (int64_t)i << 22);
        const struct gpu_trace_piece *pieces;
        assert_int_equal(gpu_trace_pieces(trace, &pieces), accesses[i].count);
        for (size_t j = 0; j < accesses[i].count; j++) {
            assert_int_equal(pieces[j].address, accesses[i].pieces[j].address);
            assert_int_equal(pieces[j].bytes, accesses[i].pieces[j].bytes);
        }
        check_sectors(trace, &accesses[i]);
    }
    assert_null(gpu_trace_next(trace));
    assert_true(gpu_trace_ok(trace, &err) && gpu_trace_complete(trace));
    gpu_trace_close(trace);
}

static void test_the_simulator_and_traces_txt_see_every_access(void **state)
{
    static struct made_up accesses[ACCESSES];
    struct error err;
    g_autoptr(GString) file = make_file(accesses, ACCESSES);
    struct gpu_trace *trace = open_bytes(file->str, file->len, &err);
    size_t written_sectors = 0;
    for (const struct gpu_trace_access *access; (access = gpu_trace_next(trace));)
        if (access->slot->direction == ACCESS_WRITE)
            written_sectors += gpu_trace_sectors(trace, &(const uint64_t *){NULL});
    gpu_trace_close(trace);

    struct run *run = testing_run();
    assert_true(gpu_sim_replay(testing_path("made-up.trace"), NULL, run, &err) && run_ok(run, &err));
    assert_true(run_number(run, RUN_TOTALS, "l2.writes") == (double)written_sectors);

    /* Only the first slot's instruction is in the run, so the others' opcodes are made from their slots. */
    static const char *const opcodes[SLOTS] = {NULL, " - LDG.E.CONSTANT - ", " - STG.E.128 - ", " - LDG.E.BULK - "};
    item_id kernel = run_add_item(run, "kernel", RUN_TOTALS, "kernel");
    run_set_int(run, run_add_site(run, kernel, "@!P0 LDG.E.CONSTANT R2, [R4.64]", 0x10, 0, 0), "global.reads", 1);
    g_autofree char *text = NULL;
    assert_true(memsys_write_warp_trace(run, testing_path("made-up.trace"), testing_path("traces.txt"), &err));
    run_close(run);
    assert_true(g_file_get_contents(testing_path("traces.txt"), &text, NULL, NULL));
    char *rest = text;
    for (unsigned i = 0; i < ACCESSES; i++) {
        const char *line = strsep(&rest, "\n");
        assert_contains(line, opcodes[accesses[i].head.slot]);
        const char *lane = strrchr(line, '-') + 2 + __builtin_ctz(accesses[i].head.mask) * sizeof "0x0123456789abcdef";
        assert_int_equal(g_ascii_strtoull(lane, NULL, 16), accesses[i].pieces[0].address);
    }
    assert_string_equal(rest, "");
}

static void test_a_cut_file_is_refused(void **state)
{
    struct made_up accesses[CHUNKS];
    struct error err;
    g_autoptr(GString) file = make_file(accesses, G_N_ELEMENTS(accesses));
    for (size_t size = GPU_TRACE_MAGIC_BYTES; size < file->len; size += 7) {
        assert_null(open_bytes(file->str, size, &err));
        assert_contains(err.text, "made-up.trace: the trace is cut or damaged at byte");
    }
}

/* Columns this short are stored as they are, so the damage reaches the decoder. */
static void test_damage_yields_only_sound_accesses(void **state)
{
    struct made_up accesses[4 * CHUNKS];
    struct error err;
    g_autoptr(GString) file = make_file(accesses, G_N_ELEMENTS(accesses));
    g_autoptr(GRand) chance = g_rand_new_with_seed(2);
    for (unsigned round = 0; round < FUZZ_ROUNDS; round++) {
        g_autofree char *bytes = g_memdup2(file->str, file->len);
        for (unsigned i = 0; i <= round % 4; i++)
            bytes[g_rand_int_range(chance, 0, (gint32)file->len)] = (char)g_rand_int(chance);
        struct gpu_trace *trace = open_bytes(bytes, file->len, &err);
        for (const struct gpu_trace_access *access; trace && (access = gpu_trace_next(trace));) {
            const uint64_t *sectors;
            gpu_trace_sectors(trace, &sectors);
            assert_true(access->mask && access->sm < GPU_TRACE_MAX_SMS && access->warp < GPU_TRACE_MAX_WARPS);
            assert_true(access->slot->space < SPACE_COUNT);
        }
        gpu_trace_close(trace);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_accesses_come_back_as_they_were_made),
        cmocka_unit_test(test_the_simulator_and_traces_txt_see_every_access),
        cmocka_unit_test(test_a_cut_file_is_refused),
        cmocka_unit_test(test_damage_yields_only_sound_accesses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
