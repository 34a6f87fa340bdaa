/*
 * The limits on address space and on writable memory (`ulimit -v` and `-d`). The translator reserves terabytes, so a
 * program that sets a limit for itself would at once be past it. The kernel's soft limit is therefore the program's
 * plus the reservations.
 */
#include <stdckdint.h>
#include <sys/resource.h>

#include "cpu/translate/syscalls.h"

enum { LIMIT_COUNT = 2 };

static struct limit {
    int resource;
    bool is_set; /* by the process that owns this address space */
    struct rlimit wanted;
} limits[LIMIT_COUNT] = {{RLIMIT_AS}, {RLIMIT_DATA}};

static long real_limit(const struct limit *limit, const struct rlimit *to, struct rlimit *before)
{
    return SYS(SYS_prlimit64, 0, limit->resource, to, before);
}

bool limit_concerns(uint64_t resource)
{
    return (int)resource == RLIMIT_AS || (int)resource == RLIMIT_DATA;
}

void limit_make_room(void)
{
    for (const struct limit *limit = limits; limit < limits + LIMIT_COUNT; limit++) {
        struct rlimit real;
        if (!limit->is_set || real_limit(limit, NULL, &real) != 0)
            continue;
        uint64_t reserved = memory_reserved(limit->resource == RLIMIT_DATA);
        if (ckd_add(&real.rlim_cur, limit->wanted.rlim_cur, reserved))
            real.rlim_cur = RLIM_INFINITY;
        real_limit(limit, &real, NULL);
    }
}

long limit_change(const struct thread *thread, uint64_t resource, uint64_t to, uint64_t before)
{
    struct limit *limit = &limits[(int)resource == RLIMIT_DATA];
    /* A child between vfork and exec has limits of its own, and maps nothing. */
    if (thread->borrowed)
        return real_limit(limit, (const struct rlimit *)to, (struct rlimit *)before);
    struct rlimit old = limit->wanted, new;
    if (!limit->is_set)
        real_limit(limit, NULL, &old);
    if (to) {
        if (!guest_read(&new, to, sizeof new))
            return -EFAULT;
        if (new.rlim_cur > new.rlim_max)
            return -EINVAL;
        if (new.rlim_max > old.rlim_max && SYS(SYS_geteuid) != 0)
            return -EPERM;
        limit->wanted = new;
        limit->is_set = true;
        limit_make_room();
    }
    return before && !guest_write(before, &old, sizeof old) ? -EFAULT : 0;
}

bool limit_is_tight(void)
{
    for (const struct limit *limit = limits; limit < limits + LIMIT_COUNT; limit++) {
        struct rlimit real;
        if (real_limit(limit, NULL, &real) == 0 && real.rlim_cur < UINT64_C(1) << (USER_ADDRESS_BITS - 2))
            return true;
    }
    return false;
}

void limit_hand_over(void)
{
    /* The hard limit could not be raised again if the exec failed, and the soft one binds as well. */
    for (const struct limit *limit = limits; limit < limits + LIMIT_COUNT; limit++) {
        struct rlimit real;
        if (limit->is_set && real_limit(limit, NULL, &real) == 0)
            real_limit(limit, &(struct rlimit){limit->wanted.rlim_cur, real.rlim_max}, NULL);
    }
}
