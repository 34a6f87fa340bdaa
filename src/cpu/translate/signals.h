/*
 * Signals, as the program sees them (signals.c) and as they reach the translator (interrupt.c).
 *
 * The kernel delivers to the translator's handler, on the translator's own stack. The program's state is exact only at
 * safe points, so a signal that comes between two is kept *pending*: all others are blocked, and the thread is single-
 * stepped to the next safe point, or left to finish its work in the translator. There the handler builds the frame that
 * the kernel would have built, and the thread goes on in the translation of the program's handler.
 *
 * The real signal mask is the program's, except that SIGSEGV is never blocked: the probes' memory appears on demand.
 */
#pragma once

#include <ucontext.h>

#include "cpu/translate/thread.h"

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal) - 1))
/* What stays deliverable while a signal is pending or being handled. */
#define OWN_SIGNALS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGTRAP))

/* The kernel's ucontext; the C library's is longer. */
struct signal_context {
    uint64_t flags, link;
    stack_t stack;
    mcontext_t machine;
    uint64_t mask;
};

/* What exec would keep of the program's view of OWN_SIGNALS but the kernel does not know, and its way back there. */
uint64_t signals_bequest(const struct thread *thread);
void signals_inherit(uint64_t bequest);

/* Takes over the dispositions and the mask that the process was started with. */
void signals_init(struct thread *thread);
/* Installs the translator's handlers again, after the kernel has reset the program's. */
void signals_clear_handlers(struct thread *thread);

/* Blocks every signal and gives the mask before. If one is pending already it fails, and the call must wait. */
bool signals_block(struct thread *thread, uint64_t *before);
void signals_set_mask(uint64_t mask);

/* Sends one of the held signals again, if the program can take it now. */
void signals_release_held(struct thread *thread);

long signals_sigaction(struct thread *thread, const uint64_t *arguments);
long signals_sigprocmask(struct thread *thread, const uint64_t *arguments);
long signals_sigaltstack(struct thread *thread, const uint64_t *arguments);
/* Returns only if a signal is pending. */
long signals_sigreturn(struct thread *thread);

/* The thread's pc leads to code that cannot be fetched from `address`. */
void signals_raise_fetch_fault(struct thread *thread, uint64_t address, bool mapped);

/* Hands the pending signal to the program, whose state is in the thread's slots and the context's vector registers. */
void signals_deliver(struct thread *thread, struct signal_context *context);

/* The handler that the kernel calls. */
void interrupt_handle(int signal, siginfo_t *info, void *context);
/* Where a context keeps each general register. */
extern const uint8_t context_registers[REGISTER_COUNT];
