#include "formats/memsys/memsys.h"
#include "memsys/launch_lines.h"
#include "support/testing.h"

#define LAUNCH(index)                                                                                              \
    "MEMTRACE: CTX 0x0000000000000001 - LAUNCH - Kernel pc 0x00007f0000001200 - Kernel name scale(float*) - grid " \
    "launch id " index " - grid size 4,2,1 - block size 256,1,1 - nregs 18 - shmem 1024 - cuda stream id 7\n"

static char *lines_of_two_launches(bool verbose)
{
    struct run *run = testing_run();
    item_id kernel = run_add_item(run, "kernel", RUN_TOTALS, "scale(float*)");
    run_add_site(run, kernel, "S2R R0, SR_TID.X", 0x10, 0, 0);
    run_set_int(run, run_add_site(run, kernel, "@P0 LDG.E R2, [R4.64]", 0xc0, 0, 0), "global.reads", 64);
    for (int index = 0; index < 2; index++) {
        item_id launch = run_add_item(run, "launch", kernel, NULL);
        run_set_int(run, launch, "launch_index", index);
        run_set_text(run, launch, "grid", "4x2x1");
        run_set_text(run, launch, "block", "256x1x1");
        run_set_int(run, launch, "registers", 18);
        run_set_int(run, launch, "shared_memory_bytes", 1024);
        run_set_int(run, launch, "context", 1);
        run_set_int(run, launch, "stream", 7);
        run_set_int(run, launch, "code_address", 0x7f0000001200);
    }
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    memsys_write_launch_lines(out, run, verbose);
    fclose(out);
    assert_true(run_ok(run, &(struct error){""}));
    run_close(run);
    return text;
}

static void test_each_launch_has_a_line(void **state)
{
    g_autofree char *text = lines_of_two_launches(false);
    assert_string_equal(text, LAUNCH("0") LAUNCH("1"));
}

static void test_verbose_lists_the_probed_instructions_once(void **state)
{
    g_autofree char *text = lines_of_two_launches(true);
    assert_string_equal(
        text, "MEMTRACE: STARTING CONTEXT 0x1\n"
              "MEMTRACE: CTX 0x1, Inspecting CUfunction 0x7f0000001200 name scale(float*) at address 0x7f0000001200\n"
              "Instr 12 @ 0xc0 (192) - @P0 LDG.E R2, [R4.64]\n" LAUNCH("0")
                  LAUNCH("1") "MEMTRACE: TERMINATING CONTEXT 0x1\n");
}

static void test_kernels_are_named_as_by_ncu(void **state)
{
    static const char *const names[][2] = {
        {"gemm(int, float*)", "gemm"},
        {"void at::native::fill<4, at::Op<(bool)1> >(int, at::Array<char*, 1>)", "fill"},
        {"(anonymous namespace)::scan(void (*)(int))", "scan"},
        {"ampere_sgemm_128x64_nn", "ampere_sgemm_128x64_nn"},
        {"my kernel", "my kernel"},
        {"()", "()"},
        {"", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *name = memsys_kernel_name(names[i][0]);
        assert_string_equal(name, names[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_launch_has_a_line),
        cmocka_unit_test(test_verbose_lists_the_probed_instructions_once),
        cmocka_unit_test(test_kernels_are_named_as_by_ncu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
