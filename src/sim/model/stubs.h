/*
 * The conventions of compiled code, and the routines that its blocks share.
 *
 * RAX, RCX, RDX and RSI are scratch. The rest is below. XMM0 and XMM1 hold the tallies of reads and writes.
 */
#pragma once

#include <stddef.h>

#include "sim/model/assembler.h"
#include "sim/model/core.h"

#define REG_CORE X86_RBX
#define REG_INSTRUCTIONS X86_RBP /* that may still run */
#define REG_ISSUE X86_RDI        /* the time of an access */
#define REG_READY X86_R8         /* the time of an operation */
#define REG_CODE_CACHE X86_R9
#define REG_WINDOW X86_R10
#define REG_ENTRIES X86_R10 /* without timing */
#define REG_CLOCK X86_R11
#define REG_DATA_CACHE X86_R12
#define REG_STREAM X86_R13
#define REG_DISPATCH X86_R14
#define REG_RETIRE X86_R15

#define CORE_FIELD(field) x86_at(REG_CORE, offsetof(struct core, field))

enum { STUB_WORD_SCALE = 3 };

struct stubs {
    const uint8_t *enter; /* a C function of the core and the first block's code */
    const uint8_t *leave;
    const uint8_t *not_compiled; /* leaves, and forgets the last block, whose branch has been predicted */

    /* These take RSI, RDX and REG_ISSUE for a core_helper's arguments, and leave its result in REG_ISSUE. */
    const uint8_t *access[CORE_KINDS], *fetch, *branch;

    /*
     * With timing, by enum stream_kind: the whole of an access at RDX, issued at REG_ISSUE, which becomes the time that
     * it is done. RSI is from block_pack.
     */
    const uint8_t *timed_access[CORE_KINDS];

    /* The store at RDX has its data at REG_READY. */
    const uint8_t *note_store;
};

/* What code is compiled for. */
struct target {
    const struct sim_core_config *config;
    unsigned line_shift;
    bool has_icache, timed;
};

struct stubs stubs_emit(struct assembler *code, const struct target *target);

/* name = max(name, operand) */
void stubs_emit_max(struct assembler *code, enum x86_register name, struct x86_operand operand);

/* May use RCX. */
void stubs_emit_delay(struct assembler *code, enum x86_register name, uint64_t time_fs);

/*
 * Looks for the data at RDX, with RCX holding the address of its last byte plus a line. Leaves the slot's offset in
 * RAX, and returns the jump that is taken unless a stamp is all that the access needs.
 */
uint8_t *stubs_emit_probe(struct assembler *code, const struct target *target, bool writes);

/* Stamps the slot at offset RAX. */
void stubs_emit_stamp(struct assembler *code, enum x86_register cache);
