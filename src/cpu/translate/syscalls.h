/* The program's system calls. Most go straight to the kernel; those that concern the translator are declared here. */
#pragma once

#include "cpu/translate/thread.h"

/* Makes the call that the thread's registers describe. Its pc is past the instruction, which has this length. */
void syscalls_run(struct thread *thread, unsigned length);

/* clone.c */
long clone_run(struct thread *thread, uint64_t number, const uint64_t *arguments);
/* Returns only if a signal is pending. */
long clone_exit(struct thread *thread, uint64_t number, long status);

/* limit.c */
bool limit_concerns(uint64_t resource);
/* prlimit for such a resource of this process. */
long limit_change(const struct thread *thread, uint64_t resource, uint64_t to, uint64_t before);
/* Whether a fresh translator might not fit. */
bool limit_is_tight(void);
/* Puts the program's own limits in force, for an exec. limit_make_room undoes that. */
void limit_hand_over(void);

/* exec.c */
extern struct exec_paths {
    const char *engine, *records;
    char program[PATH_BYTES]; /* what /proc/self/exe should be */
} exec_paths;

/* The last entries of the translator's environment, which the program does not get. */
#define HANDOVER_RECORDS "MEMLENS_CPU_RECORDS="
#define HANDOVER_NAME "MEMLENS_CPU_NAME="
#define HANDOVER_FILE "MEMLENS_CPU_FILE=" /* its descriptor, a comma and signals_bequest */
enum { HANDOVER_ENTRIES = 3 };

/* execveat, into a fresh translator. */
long exec_run(struct thread *thread, int directory, uint64_t path, uint64_t argv, uint64_t envp, int flags);
/* Whether the path, in the program's memory, is this process's link to its executable. */
bool exec_names_self(const struct thread *thread, uint64_t path);
