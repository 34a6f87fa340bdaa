/* Stacks of this very program, with stand-ins for the runtime and for libraries' headers. */
#include <execinfo.h>
#include <link.h>

#include "cpu/records.h"
#include "gpu/memory/call_sites.h"
#include "support/testing.h"

enum { MAX_FRAMES = 4, PROGRAM = 1, DRIVER, FRAMEWORK };

static struct {
    struct object_stack_record head;
    struct object_frame frames[1 + MAX_FRAMES];
} stack = {{.stack = 1}, {{DRIVER}}};

static void *addresses[MAX_FRAMES];
static volatile int calls;

static void runtime_internals(void);
static void cudaMalloc(void);
static inline void inlined_wrapper(void);
static void called_wrapper(void);

static int place_frames(struct dl_phdr_info *program, size_t size, void *data)
{
    for (const Elf64_Phdr *segment = program->dlpi_phdr; segment < program->dlpi_phdr + program->dlpi_phnum; segment++)
        for (size_t i = 0; segment->p_type == PT_LOAD && i < MAX_FRAMES; i++) {
            uint64_t address = (uintptr_t)addresses[i] - 1 - program->dlpi_addr;
            if (address - segment->p_vaddr < segment->p_filesz)
                stack.frames[1 + i] =
                    (struct object_frame){PROGRAM, 0, address - segment->p_vaddr + segment->p_offset, address};
        }
    return 1;
}

static void add_binary(struct call_sites *sites, uint32_t number, const char *path, uint64_t stamp)
{
    struct {
        struct object_binary_record head;
        char path[PATH_MAX];
    } binary = {{number, 0, stamp}};
    g_strlcpy(binary.path, path, sizeof binary.path);
    assert_true(call_sites_read(sites, &(struct record){OBJECT_RECORD_BINARY, sizeof binary, &binary}));
}

static int set_up(void **state)
{
    g_autofree char *path = g_file_read_link("/proc/self/exe", NULL);
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    *state = call_sites_new();
    memset(&stack.frames[1], 0, MAX_FRAMES * sizeof *stack.frames);
    add_binary(*state, PROGRAM, path, cpu_file_stamp(&file));
    add_binary(*state, DRIVER, "/lib/libcuda.so.1", 0);
    add_binary(*state, FRAMEWORK, "/site-packages/torch/lib/libc10_cuda.so", 0);
    return 0;
}

static int tear_down(void **state)
{
    call_sites_free(*state);
    return 0;
}

static const struct call_site *site_of_stack(struct call_sites *sites)
{
    assert_true(call_sites_read(sites, &(struct record){OBJECT_RECORD_STACK, sizeof stack, &stack}));
    return call_sites_find(sites, stack.head.stack);
}

static void expect_line(struct call_sites *sites, const char *function, unsigned line)
{
    dl_iterate_phdr(place_frames, NULL);
    const struct call_site *site = site_of_stack(sites);
    g_autofree char *name = g_strdup_printf("%s (test_call_sites.c:%u)", function, line);
    assert_string_equal(site->name, name);
    assert_false(site->is_pool);
}

static void test_the_runtime_is_skipped(void **state)
{
    cudaMalloc();
    expect_line(*state, __func__, __LINE__ - 1);
}

static void test_an_inlined_header_gives_way_to_its_caller(void **state)
{
    inlined_wrapper();
    expect_line(*state, __func__, __LINE__ - 1);
}

static void test_a_function_in_a_header_gives_way_to_its_caller(void **state)
{
    called_wrapper();
    expect_line(*state, __func__, __LINE__ - 1);
}

static void test_a_framework_makes_a_pool(void **state)
{
    stack.frames[1].binary = FRAMEWORK;
    assert_true(site_of_stack(*state)->is_pool);
    assert_string_equal(site_of_stack(*state)->name, "PyTorch pool");
}

static void test_a_changed_file_gives_only_its_name(void **state)
{
    add_binary(*state, PROGRAM, "/proc/self/exe", 1);
    stack.frames[1] = (struct object_frame){PROGRAM, 0, 0x1234, 0x401234};
    assert_string_equal(site_of_stack(*state)->name, "place 1 in exe");
    assert_null(site_of_stack(*state)->file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_the_runtime_is_skipped, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_an_inlined_header_gives_way_to_its_caller, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_function_in_a_header_gives_way_to_its_caller, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_framework_makes_a_pool, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_changed_file_gives_only_its_name, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Counting afterwards keeps a call from becoming a jump. */
static __attribute__((noinline)) void runtime_internals(void)
{
    addresses[0] = __builtin_return_address(0);
    void *all[2 * MAX_FRAMES] = {0};
    backtrace(all, 2 * MAX_FRAMES);
    size_t first = 0;
    while (first < MAX_FRAMES && all[first] != addresses[0])
        first++;
    memcpy(addresses, all + first, sizeof addresses);
}

static __attribute__((noinline)) void cudaMalloc(void)
{
    runtime_internals();
    calls++;
}

#line 1 "/cuda/include/cuda_runtime.h"
static inline __attribute__((always_inline)) void inlined_wrapper(void)
{
    cudaMalloc();
    calls++;
}

#line 1 "/cuda/include/thrust/allocator.h"
static __attribute__((noinline)) void called_wrapper(void)
{
    inlined_wrapper();
    calls++;
}
