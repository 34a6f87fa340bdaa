/*
 * The limit on address space (`ulimit -v`). The translator reserves terabytes, so a program that sets a limit for
 * itself would at once be past it. The kernel's soft limit is therefore the program's plus the reservations.
 */
#include <sys/resource.h>

#include "cpu/translate/syscalls.h"

static bool is_set; /* by the process that owns this address space */
static struct rlimit wanted;

static long real_limit(const struct rlimit *limit, struct rlimit *before)
{
    return SYS(SYS_prlimit64, 0, RLIMIT_AS, limit, before);
}

void limit_make_room(void)
{
    struct rlimit real;
    if (!is_set || real_limit(NULL, &real) != 0)
        return;
    if (__builtin_add_overflow(wanted.rlim_cur, memory_reserved(), &real.rlim_cur))
        real.rlim_cur = RLIM_INFINITY;
    real_limit(&real, NULL);
}

long limit_change(const struct thread *thread, uint64_t to, uint64_t before)
{
    /* A child between vfork and exec has limits of its own, and maps nothing. */
    if (thread->borrowed)
        return real_limit((const struct rlimit *)to, (struct rlimit *)before);
    struct rlimit old = wanted, new;
    if (!is_set)
        real_limit(NULL, &old);
    if (to) {
        if (!guest_read(&new, to, sizeof new))
            return -EFAULT;
        if (new.rlim_cur > new.rlim_max)
            return -EINVAL;
        if (new.rlim_max > old.rlim_max && SYS(SYS_geteuid) != 0)
            return -EPERM;
        wanted = new;
        is_set = true;
        limit_make_room();
    }
    return before && !guest_write(before, &old, sizeof old) ? -EFAULT : 0;
}

bool limit_is_tight(void)
{
    struct rlimit real;
    return real_limit(NULL, &real) == 0 && real.rlim_cur < UINT64_C(1) << (USER_ADDRESS_BITS - 2);
}

void limit_hand_over(void)
{
    /* The hard limit could not be raised again if the exec failed, and the soft one binds as well. */
    struct rlimit real;
    if (is_set && real_limit(NULL, &real) == 0)
        real_limit(&(struct rlimit){wanted.rlim_cur, real.rlim_max}, NULL);
}
