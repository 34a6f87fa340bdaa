/* The core model, the scheduler and the phases, on the machine that sim_testing.h describes. */
#include "sim/sim_testing.h"

#include <linux/futex.h>
#include <sys/syscall.h>

enum { N = 4000, DATA = 0x10000000, MISS_CYCLES = 101, FUTEX_WORD = 0x5000 };

static const struct machine_phases timed = {.timed = true};
static const struct test_instruction chained_add = {STREAM_OP_INTEGER, {RAX, RAX}};
static const struct test_instruction free_load = {STREAM_OP_MOVE, {0, RAX, RCX}, STREAM_READ, 8};
static const struct test_instruction chained_load = {STREAM_OP_MOVE, {0, RAX, RAX}, STREAM_READ, 8};
static const struct test_instruction increment = {STREAM_OP_INTEGER, {0, 0, RCX}, STREAM_READ | STREAM_WRITE, 8};

static void assert_near(uint64_t value, uint64_t expected)
{
    assert_in_range(value, expected * 97 / 100, expected * 103 / 100);
}

static void feed(struct test_machine *test, struct machine_thread *thread, uint64_t block, unsigned count,
                 uint64_t address, uint64_t stride)
{
    g_autoptr(GArray) words = g_array_new(false, false, sizeof(uint64_t));
    for (unsigned i = 0; i < count; i++, address += stride) {
        g_array_append_val(words, block);
        if (test->blocks[block].access_count)
            g_array_append_val(words, address);
    }
    machine_feed(test->machine, thread, (uint64_t *)words->data, words->len);
}

/* One instruction, N times over. */
static struct sim_core_counts repeat(const char *overrides, struct machine_phases phases,
                                     struct test_instruction instruction, uint64_t stride)
{
    struct test_machine *test = test_machine_new(overrides, phases);
    feed(test, machine_add_thread(test->machine, NULL), test_machine_block(test, instruction), N, DATA, stride);
    struct sim_core_counts counts = *test_machine_results(test)->cores[0].counts;
    test_machine_free(test);
    return counts;
}

static uint64_t cycles(const char *overrides, struct test_instruction instruction, uint64_t stride)
{
    return repeat(overrides, timed, instruction, stride).time_fs / CYCLE_FS;
}

static void test_width_and_dependences(void **state)
{
    struct test_instruction free_add = {STREAM_OP_INTEGER, {RCX, RAX}};
    assert_near(cycles("", free_add, 0), N / 4);
    assert_near(cycles("core/interval_timer/dispatch_width=2", free_add, 0), N / 2);
    assert_near(cycles("core/type=oneipc", free_add, 0), N);
    assert_near(cycles("", chained_add, 0), N);
    assert_near(cycles("", (struct test_instruction){STREAM_OP_MULTIPLY, {RAX, RAX}}, 0), 3 * N);
    assert_near(cycles("", chained_load, 0), 4 * N);
}

static void test_a_load_waits_for_the_store_before_it(void **state)
{
    assert_near(cycles("", increment, 0), (4 + 1) * N);
}

static void test_only_independent_misses_overlap(void **state)
{
    assert_near(cycles("", chained_load, LINE), N * MISS_CYCLES);
    assert_near(cycles("core/interval_timer/num_outstanding_loadstores=10", free_load, LINE), N * MISS_CYCLES / 10);
    assert_near(cycles("core/interval_timer/window_size=4", free_load, LINE), N * MISS_CYCLES / 4);
    assert_near(repeat("", timed, chained_load, LINE).stall_fs[SIM_DRAM] / CYCLE_FS, N * (MISS_CYCLES - 4));
}

static void test_tlbs(void **state)
{
    const char *tlbs = "dtlb/size=4 dtlb/associativity=4 stlb/size=16 stlb/associativity=4 tlb/penalty=50";
    struct sim_core_counts counts = repeat(tlbs, timed, chained_load, 2048);
    assert_int_equal(counts.tlb_misses[SIM_DTLB], N / 2);
    assert_int_equal(counts.tlb_misses[SIM_STLB], N / 2);
    assert_near(counts.time_fs / CYCLE_FS, N * MISS_CYCLES + N / 2 * 50);
}

/* A branch that alternates, or goes at random. */
static struct sim_core_counts branch(const char *overrides, GRand *random)
{
    struct test_machine *test = test_machine_new(overrides, timed);
    struct machine_thread *thread = machine_add_thread(test->machine, NULL);
    uint64_t decision = test_machine_block(test, (struct test_instruction){STREAM_OP_BRANCH});
    uint64_t arms[] = {test_machine_block(test, chained_add), test_machine_block(test, chained_add)};
    for (int i = 0; i < N; i++)
        machine_feed(test->machine, thread, (uint64_t[]){decision, arms[random ? g_rand_boolean(random) : i % 2]}, 2);
    struct sim_core_counts counts = *test_machine_results(test)->cores[0].counts;
    test_machine_free(test);
    return counts;
}

static void test_branch_prediction(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct sim_core_counts wrong = branch("branch_predictor/type=one_bit branch_predictor/mispredict_penalty=20", NULL);
    assert_int_equal(wrong.mispredictions, N - 1);
    assert_near(wrong.time_fs / CYCLE_FS, N * 43 / 2); /* the branch, the penalty and two dispatches */
    assert_in_range(branch("branch_predictor/type=tagged", NULL).mispredictions, 1, 30);
    assert_in_range(branch("branch_predictor/type=tagged", random).mispredictions, N * 45 / 100, N * 55 / 100);
}

static void test_phases(void **state)
{
    struct sim_core_counts counts = repeat("", (struct machine_phases){1000, 500, 2000, true}, chained_load, 0);
    assert_int_equal(counts.instructions, 2000);
    assert_int_equal(counts.levels[SIM_L1D].misses[SIM_READ], 0);
    assert_int_equal(counts.levels[SIM_L1D].lines, 1);
    assert_near(counts.time_fs / CYCLE_FS, 4 * 2000);
}

static uint64_t event(enum stream_event type, uint64_t argument)
{
    return (uint64_t)type << STREAM_TYPE_SHIFT | UINT64_C(4) << STREAM_LENGTH_SHIFT | argument;
}

static void test_string_elements(void **state)
{
    struct test_machine *test = test_machine_new("", timed);
    struct stream_run run = {DATA + 10, 2 * DATA, 10 * LINE, 1, 1, STREAM_READ | STREAM_WRITE};
    uint64_t words[6] = {test_machine_block(test, (struct test_instruction){STREAM_OP_STRING}),
                         event(STREAM_EVENT_RUN, 0)};
    memcpy(words + 2, &run, sizeof run);
    machine_feed(test->machine, machine_add_thread(test->machine, NULL), words, G_N_ELEMENTS(words));
    const struct sim_level_counts *l1 = &test_machine_results(test)->cores[0].counts->levels[SIM_L1D];
    assert_int_equal(l1->accesses[SIM_READ], 640);
    assert_int_equal(l1->accesses[SIM_WRITE], 640);
    assert_int_equal(l1->misses[SIM_READ], 11);
    assert_int_equal(l1->misses[SIM_WRITE], 10);
    test_machine_free(test);
}

/* Two threads increment one line, and the host delivers their streams in pieces of `piece` instructions. */
static GBytes *contend(unsigned piece)
{
    struct test_machine *test = test_machine_new("", timed);
    uint64_t block = test_machine_block(test, increment);
    struct machine_thread *first = machine_add_thread(test->machine, NULL);
    struct machine_thread *threads[] = {first, machine_add_thread(test->machine, first)};
    for (unsigned i = 0; i < 2 * N / piece; i++)
        feed(test, threads[i % 2], block, piece, DATA + i % 2 * 8, 0);
    const struct sim_saved *results = test_machine_results(test);
    assert_true(results->cores[1].counts->transfers > 50);
    GBytes *bytes = g_bytes_new(test->saved->data, test->saved->len);
    test_machine_free(test);
    return bytes;
}

static void test_results_do_not_depend_on_the_hosts_order(void **state)
{
    g_autoptr(GBytes) whole = contend(N);
    g_autoptr(GBytes) pieces = contend(N / 100);
    assert_true(g_bytes_equal(whole, pieces));
}

static void call_futex(struct test_machine *test, struct machine_thread *thread, uint64_t command)
{
    uint64_t words[] = {event(STREAM_EVENT_SYSCALL, SYS_futex), FUTEX_WORD, command, 1, 0};
    machine_feed(test->machine, thread, words, G_N_ELEMENTS(words));
}

static void test_a_waiter_resumes_when_it_is_woken(void **state)
{
    struct test_machine *test = test_machine_new("sync/reschedule_cost=1000", timed);
    uint64_t block = test_machine_block(test, chained_add);
    struct machine_thread *waiter = machine_add_thread(test->machine, NULL);
    struct machine_thread *waker = machine_add_thread(test->machine, waiter);
    feed(test, waker, block, 5 * N, 0, 0);
    call_futex(test, waiter, FUTEX_WAIT_PRIVATE);
    call_futex(test, waker, FUTEX_WAKE_PRIVATE);
    feed(test, waker, block, 5 * N, 0, 0);
    feed(test, waiter, block, N, 0, 0);
    const struct sim_core_counts *counts = test_machine_results(test)->cores[0].counts;
    assert_near(counts->time_fs / CYCLE_FS, 6 * N + 1000);
    assert_near(counts->stall_fs[SIM_STALL_IDLE] / CYCLE_FS, 5 * N + 1000);
    test_machine_free(test);
}

static void test_a_woken_thread_is_waited_for_however_late_the_host_runs_it(void **state)
{
    struct test_machine *test = test_machine_new("", timed);
    uint64_t block = test_machine_block(test, increment);
    struct machine_thread *waiter = machine_add_thread(test->machine, NULL);
    struct machine_thread *waker = machine_add_thread(test->machine, waiter);
    call_futex(test, waiter, FUTEX_WAIT_PRIVATE);
    call_futex(test, waker, FUTEX_WAKE_PRIVATE);
    feed(test, waker, block, N, DATA, 0);
    feed(test, waiter, block, N, DATA, 0);
    assert_true(test_machine_results(test)->cores[0].counts->transfers > 50);
    test_machine_free(test);
}

static void test_threads_beyond_the_cores_take_turns(void **state)
{
    struct test_machine *test = test_machine_new("/general/total_cores=2 /scheduler/pinned/quantum=500", timed);
    uint64_t block = test_machine_block(test, chained_add);
    struct machine_thread *threads[4] = {0};
    for (int i = 0; i < 4; i++)
        threads[i] = machine_add_thread(test->machine, threads[0]);
    for (int i = 0; i < 4; i++) {
        feed(test, threads[i], block, N, 0, 0);
        machine_end_thread(test->machine, threads[i]);
    }
    const struct sim_saved *results = test_machine_results(test);
    for (int core = 0; core < 2; core++)
        assert_near(results->cores[core].counts->time_fs / CYCLE_FS, 2 * N);
    test_machine_free(test);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_width_and_dependences),
        cmocka_unit_test(test_a_load_waits_for_the_store_before_it),
        cmocka_unit_test(test_only_independent_misses_overlap),
        cmocka_unit_test(test_tlbs),
        cmocka_unit_test(test_branch_prediction),
        cmocka_unit_test(test_phases),
        cmocka_unit_test(test_string_elements),
        cmocka_unit_test(test_results_do_not_depend_on_the_hosts_order),
        cmocka_unit_test(test_a_waiter_resumes_when_it_is_woken),
        cmocka_unit_test(test_a_woken_thread_is_waited_for_however_late_the_host_runs_it),
        cmocka_unit_test(test_threads_beyond_the_cores_take_turns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
