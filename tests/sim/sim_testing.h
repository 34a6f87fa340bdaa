/* Small machines and hand-made streams for the simulator's tests. */
#pragma once

#include "support/testing.h"

#include "sim/config.h"
#include "sim/model/machine.h"
#include "sim/saved.h"

enum { LINE = 64, CYCLE_FS = SIM_FS_PER_NS, TEST_BLOCKS = 64, RAX = 1 << 0, RCX = 1 << 1 };

/*
 * Four cores at 1 GHz, 4 wide with a window of 128; private 1 KiB L1-D (2 ways, 4 cycles) and 4 KiB L2 (4 ways, 10
 * cycles); a shared 16 KiB L3 (8 ways, 30 cycles); 100 ns to DRAM, plus 1 ns for the transfer. Misses cost nothing to
 * detect. `overrides` holds space-separated key=value pairs under perf_model/, or from the root if they start with /.
 */
struct sim_config *sim_testing_config(const char *overrides);

struct test_instruction {
    enum stream_operation operation;
    struct stream_dependences registers;
    uint8_t kind; /* of its one access, if any */
    uint16_t size;
};

struct test_machine {
    struct sim_config *config;
    struct machine *machine;
    struct stream_block blocks[TEST_BLOCKS];
    unsigned block_count;
    GPtrArray *memory;
    GByteArray *saved;
    struct sim_saved results;
};

struct test_machine *test_machine_new(const char *overrides, struct machine_phases phases);
void test_machine_free(struct test_machine *test);

/* Adds a block of one instruction, a line after the last, and returns its id. */
uint64_t test_machine_block(struct test_machine *test, struct test_instruction instruction);

/* Simulates what is queued. The results live until the next call. */
const struct sim_saved *test_machine_results(struct test_machine *test);
