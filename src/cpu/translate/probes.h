/*
 * All that the translator knows of what is measured. It calls these, and src/cpu/probes implements them.
 *
 * The probes choose a thread's `variant` and `base` in any of the calls that take the thread. Each variant has its own
 * translation of the code, so threads can be measured differently at the same time.
 */
#pragma once

#include "cpu/translate/builder.h"
#include "cpu/translate/regions.h"

/* ---- The life of the process ---- */

/* False if there is nowhere to record to any more. */
bool probes_open(const char *records);
void probes_start(struct thread *first, const char *program);
void probes_end(struct thread *thread);
/* The thread is about to exec `program`. Unless `obstacle` is NULL, it says why that will not be translated. */
void probes_exec(struct thread *thread, const char *obstacle, const char *program);
void probes_exec_failed(struct thread *thread);
/* Around an exec that ought to fail: adds 1 and then -1, so that it is noticed if the kernel runs it after all. */
void probes_expect_images(int change);
/* Something was not followed, so the run is incomplete. `detail` may be NULL. It takes no lock. */
void probes_note(const char *reason, const char *detail);

/* Called by the parent, before the thread exists. */
void probes_thread_start(struct thread *thread, struct thread *parent);
/* Called by the thread itself, or by its parent if the thread never ran or has left the address space. */
void probes_thread_end(struct thread *thread);

void probes_before_fork(void);
void probes_after_fork(struct thread *thread, bool in_child);

void probes_before_syscall(struct thread *thread, uint64_t number, const uint64_t *arguments);
void probes_after_syscall(struct thread *thread, uint64_t number, long result);

/* ---- Translation, with the cache's lock held ---- */

void probes_module(struct module *module);
bool probes_want_dependences(void);
/* Whether the block must end after this instruction. */
bool probes_end_block(const struct instruction *instruction);
void probes_emit_start(struct builder *builder);
void probes_emit_before(struct builder *builder, unsigned index);
/* After all the block's accesses; the flags and SCRATCH must stay. Returns the kind of exit that has to follow a block
 * that runs into the next instruction, which is EXIT_NEXT unless the probes want control. */
unsigned probes_emit_end(struct builder *builder);

/* ---- Running ---- */

/* An exit of the probes' own. Sets the thread's pc, and returns code to go on with, or 0 to look the pc up. */
uint64_t probes_exit(struct thread *thread, uint32_t block, unsigned kind);
/* The thread leaves a block at the safe point of this instruction, which has not run or not finished. */
void probes_interrupted(struct thread *thread, uint32_t block, unsigned instruction);
/* Whether a fault at this address was in the probes' own memory, and can be tried again. */
bool probes_fault(uint64_t address);
/* What SCRATCH must be for a probe to succeed that faulted on a wild address of the program's. */
uint64_t probes_harmless_scratch(void);
