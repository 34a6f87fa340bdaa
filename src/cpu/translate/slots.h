/* Offsets into struct thread, which GS points to, and other numbers that assembly and C share. */
#pragma once

#define SLOT_REGISTER(number) (8 * (number))
#define SLOT_FLAGS 128
#define SLOT_PC 136
#define SLOT_RESUME 144
#define SLOT_SELF 152
#define SLOT_STACK 160
#define SLOT_BASE 168
#define SLOT_SPILL 176
#define SLOT_FS 184
#define SLOT_PENDING 192
#define SLOT_EXIT 196
#define SLOT_VECTORS 208

#define FLAG_ALIGNMENT_CHECK (1 << 18)

/* An exit code is a block id << EXIT_KIND_BITS | one of these. */
#define EXIT_KIND_BITS 8
#define EXIT_LOOKUP 0      /* go on at the thread's pc */
#define EXIT_INDIRECT 1    /* the same, after an indirect branch that missed its table */
#define EXIT_NEXT 2        /* the block ran into the instruction after it */
#define EXIT_TAKEN 3       /* its direct branch was taken */
#define EXIT_SYSCALL 4     /* it ends with a system call, which is still to be made */
#define EXIT_STALE 5       /* its source has changed */
#define EXIT_UNSUPPORTED 6 /* it ends with an instruction that cannot be followed */
#define EXIT_PROBES 16     /* this and higher kinds belong to the probes */

/* What a guarded system call returns when a signal came first. The kernel never lets this value reach a program. */
#define SYSCALL_NOT_MADE (-512)
