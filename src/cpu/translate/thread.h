/*
 * A thread of the program. GS points to its struct thread, at the start of an area that also holds the translator's
 * two stacks and whatever the probes keep for the thread.
 *
 * Translated code keeps the program's registers in place but for two. r11 is scratch, and r10 holds `base`, a value of
 * the probes' choosing. The program's own r10 and r11 live in `registers`: an instruction that uses one has it loaded
 * before and stored straight after, so the slots are right wherever a signal can be delivered.
 */
#pragma once

#include <signal.h>

#include "cpu/translate/slots.h"
#include "cpu/translate/sys.h"

enum reg { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15, REGISTER_COUNT, NO_REG = -1 };
enum { BASE = R10, SCRATCH = R11, STOLEN_REGISTERS = 1 << BASE | 1 << SCRATCH };
enum { FLAG_TRAP = 1 << 8, FLAG_DIRECTION = 1 << 10, FLAG_RESUME = 1 << 16 };

enum {
    THREAD_STACK_BYTES = 384 << 10,
    THREAD_PROBES_OFFSET = 16 << 20, /* the probes' part is aligned to this, too */
    THREAD_AREA_BYTES = 256 << 20,
    SIGNAL_COUNT = 65,
};

/* As the kernel takes it. */
struct signal_action {
    uint64_t handler, flags, restorer, mask;
};

struct thread {
    uint64_t registers[REGISTER_COUNT];
    uint64_t flags, pc;
    uint64_t resume; /* the translated code to go on with */
    struct thread *self;
    uint64_t stack; /* top of the translator's stack */
    uint64_t base;
    uint64_t spill; /* a further register, for the length of one instruction or probe */
    uint64_t fs_base;
    uint32_t pending; /* the signal that waits for a safe point, or 0 */
    uint32_t exit;
    alignas(16) uint8_t vectors[16][16];

    unsigned variant; /* which translation of the code it runs: the probes' choice */
    uint32_t pid, tid;
    bool borrowed; /* a process of its own that shares this address space, as after vfork */
    uint32_t reusable;
    struct thread *next_free;

    siginfo_t pending_info;
    bool pending_is_fault;
    bool stepping;
    uint64_t pending_mask; /* the real mask when the signal came */
    uint64_t wait_mask; /* address of the mask that a call such as sigsuspend put in force until it was interrupted */
    bool segv_blocked;  /* in the program's view; the translator needs the signal, so it never really is */
    uint64_t held;      /* signals that were sent while they could neither be blocked nor taken */
    stack_t alternate_stack;
    struct signal_action *actions;                  /* shared by the threads of a process */
    struct signal_action own_actions[SIGNAL_COUNT]; /* those of a borrowed thread */

    uint64_t start_mask;
    bool start_clears_handlers, start_is_fork;
    void *exec_memory; /* outlives a successful exec if the address space is borrowed */
};

static inline struct thread *thread_current(void)
{
    struct thread *thread;
    __asm__("mov %%gs:%c1, %0" : "=r"(thread) : "i"(SLOT_SELF));
    return thread;
}

struct thread *thread_new(void);
/* Makes it the calling thread's, with its signal stack. */
void thread_adopt(struct thread *thread);
stack_t thread_signal_stack(const struct thread *thread);
/* Its area is taken again once `reusable` is set. */
void thread_release(struct thread *thread);
/* Bracket a fork. */
void threads_lock(void);
void threads_unlock(void);

/* Libraries built with stack protectors read through FS, which the program may have pointed anywhere. */
void thread_init_fs(bool has_instructions);
void thread_borrow_fs(void);
void thread_return_fs(const struct thread *thread);
uint64_t thread_read_fs(void);

/* entry.S */
extern const char engine_miss[], engine_exit[], engine_resume[], engine_resume_end[], engine_trapped[];
extern const char guarded_check[], guarded_done[], guarded_cancel[], guest_copy_move[], guest_copy_done[];
[[noreturn]] void engine_enter(void);
long guarded_syscall(long number, long a, long b, long c, long d, long e, long f);
long engine_clone(struct thread *child, long number, const uint64_t *arguments);
[[noreturn]] void engine_exit_thread(long status, uint32_t *reusable);
[[noreturn]] void engine_sigreturn(void *context);
void engine_handler(void);
void engine_restorer(void);
