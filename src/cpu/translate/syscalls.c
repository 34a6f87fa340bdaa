#include "cpu/translate/syscalls.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "cpu/translate/cache.h"
#include "cpu/translate/probes.h"
#include "cpu/translate/signals.h"

/* Newer than the oldest headers that we build with. */
enum { NUMBER_RSEQ = 334, NUMBER_CLONE3 = 435, NUMBER_OPENAT2 = 437, NUMBER_EPOLL_PWAIT2 = 441 };
enum { SHADOW_STACK_ENABLE = 0x5001 };

static long pass_on(uint64_t number, const uint64_t *a)
{
    return guarded_syscall((long)number, (long)a[0], (long)a[1], (long)a[2], (long)a[3], (long)a[4], (long)a[5]);
}

static long change_mappings(uint64_t number, const uint64_t *arguments)
{
    long result = pass_on(number, arguments);
    if (result == SYSCALL_NOT_MADE)
        return result;
    uint64_t start = arguments[0], size = arguments[1];
    if (number == SYS_shmat || number == SYS_shmdt) {
        cache_remapped(0, UINT64_C(1) << USER_ADDRESS_BITS); /* the call does not say how large the segment is */
        return result;
    }
    if (number == SYS_mmap && !sys_failed(result) && (uint64_t)result >> USER_ADDRESS_BITS)
        probes_note("the working set leaves out memory that the program mapped above 128 TiB", NULL);
    /* Even a call that fails may have changed a part of the range. */
    if (number != SYS_mmap)
        cache_remapped(start, start + size);
    if ((number == SYS_mmap || number == SYS_mremap) && !sys_failed(result))
        cache_remapped((uint64_t)result, (uint64_t)result + (number == SYS_mmap ? size : arguments[2]));
    return result;
}

static long arch_prctl(struct thread *thread, const uint64_t *arguments)
{
    const uint64_t zero = 0;
    switch (arguments[0]) {
    case ARCH_SET_GS:
        if (arguments[1])
            engine_fail("the program sets the GS segment, which the translator needs for itself", NULL);
        return 0;
    case ARCH_GET_GS:
        return guest_write(arguments[1], &zero, sizeof zero) ? 0 : -EFAULT;
    case SHADOW_STACK_ENABLE: /* translated calls and returns do not keep one */
        return -EOPNOTSUPP;
    default: {
        long result = pass_on(SYS_arch_prctl, arguments);
        if (arguments[0] == ARCH_SET_FS && result == 0)
            thread->fs_base = arguments[1];
        return result;
    }
    }
}

static long read_link(struct thread *thread, uint64_t number, const uint64_t *arguments)
{
    const uint64_t *rest = arguments + (number == SYS_readlinkat);
    if ((int)rest[2] <= 0 || !exec_names_self(thread, rest[0]))
        return pass_on(number, arguments);
    size_t size = strlen(exec_paths.program);
    if (size > (size_t)(int)rest[2])
        size = (size_t)(int)rest[2];
    return guest_write(rest[1], exec_paths.program, size) ? (long)size : -EFAULT;
}

/* A call that follows the path in one of its arguments. */
static long follow_path(struct thread *thread, uint64_t number, uint64_t *arguments, unsigned path, bool follows)
{
    if (follows && exec_names_self(thread, arguments[path]))
        arguments[path] = (uint64_t)exec_paths.program;
    return pass_on(number, arguments);
}

/* A call that waits with another signal mask, which also applies to the handler that interrupts it. */
static long wait_with_mask(struct thread *thread, uint64_t number, const uint64_t *arguments, uint64_t mask)
{
    long result = pass_on(number, arguments);
    if (result == -EINTR && thread->pending)
        thread->wait_mask = mask;
    return result;
}

static long make_call(struct thread *thread, uint64_t number, uint64_t *a)
{
    switch (number) {
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_shmat:
    case SYS_shmdt:
        return change_mappings(number, a);
    case SYS_madvise:
        return a[2] == MADV_DONTNEED ? change_mappings(number, a) : pass_on(number, a);
    case SYS_mlockall: /* locking all at once would bring the translator's reservations into memory */
        a[0] |= a[0] & (MCL_CURRENT | MCL_FUTURE) ? MCL_ONFAULT : 0;
        return pass_on(number, a);
    case SYS_getrlimit:
        return limit_concerns(a[0]) ? limit_change(thread, a[0], 0, a[1]) : pass_on(number, a);
    case SYS_setrlimit:
        return limit_concerns(a[0]) ? limit_change(thread, a[0], a[1], 0) : pass_on(number, a);
    case SYS_prlimit64:
        return limit_concerns(a[1]) && (!a[0] || a[0] == thread->pid) ? limit_change(thread, a[1], a[2], a[3])
                                                                      : pass_on(number, a);
    case SYS_arch_prctl:
        return arch_prctl(thread, a);
    case NUMBER_RSEQ: /* the kernel could not find a critical section by its address; libraries do without */
        return -ENOSYS;

    case SYS_rt_sigaction:
        return signals_sigaction(thread, a);
    case SYS_rt_sigprocmask:
        return signals_sigprocmask(thread, a);
    case SYS_sigaltstack:
        return signals_sigaltstack(thread, a);
    case SYS_rt_sigreturn:
        return signals_sigreturn(thread);
    case SYS_rt_sigsuspend:
        return wait_with_mask(thread, number, a, a[0]);
    case SYS_ppoll:
        return wait_with_mask(thread, number, a, a[3]);
    case SYS_epoll_pwait:
    case NUMBER_EPOLL_PWAIT2:
        return wait_with_mask(thread, number, a, a[4]);
    case SYS_pselect6: {
        uint64_t mask = 0;
        return wait_with_mask(thread, number, a, a[5] && guest_read(&mask, a[5], sizeof mask) ? mask : 0);
    }

    case SYS_fork:
    case SYS_vfork:
    case SYS_clone:
    case NUMBER_CLONE3:
        return clone_run(thread, number, a);
    case SYS_exit:
    case SYS_exit_group:
        return clone_exit(thread, number, (long)a[0]);
    case SYS_execve:
        return exec_run(thread, AT_FDCWD, a[0], a[1], a[2], 0);
    case SYS_execveat:
        return exec_run(thread, (int)a[0], a[1], a[2], a[3], (int)a[4]);

    case SYS_readlink:
    case SYS_readlinkat:
        return read_link(thread, number, a);
    case SYS_open:
        return follow_path(thread, number, a, 0, !(a[1] & O_NOFOLLOW));
    case SYS_stat:
        return follow_path(thread, number, a, 0, true);
    case SYS_openat:
        return follow_path(thread, number, a, 1, !(a[2] & O_NOFOLLOW));
    case NUMBER_OPENAT2:
        return follow_path(thread, number, a, 1, true);
    case SYS_newfstatat:
        return follow_path(thread, number, a, 1, !(a[3] & AT_SYMLINK_NOFOLLOW));
    case SYS_statx:
        return follow_path(thread, number, a, 1, !(a[2] & AT_SYMLINK_NOFOLLOW));
    default:
        return pass_on(number, a);
    }
}

void syscalls_run(struct thread *thread, unsigned length)
{
    uint64_t *registers = thread->registers;
    uint64_t number = (uint32_t)registers[RAX];
    uint64_t arguments[] = {registers[RDI], registers[RSI], registers[RDX],
                            registers[R10], registers[R8],  registers[R9]};
    registers[RCX] = thread->pc;
    registers[R11] = thread->flags;

    probes_before_syscall(thread, number, arguments);
    long result = make_call(thread, number, arguments);
    probes_after_syscall(thread, number, result);
    if (result == SYSCALL_NOT_MADE)
        thread->pc -= length; /* the program makes the call again after its handler */
    else
        registers[RAX] = (uint64_t)result;
    signals_release_held(thread);
}
