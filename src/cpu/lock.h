/* A mutex and futex waits that need no C library, for code that runs both in the translator and in the command. */
#ifndef MEMLENS_CPU_LOCK_H
#define MEMLENS_CPU_LOCK_H

#include <linux/futex.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Sleeps while *word is `expected`, at most for `timeout` unless that is NULL. It may return early. */
static inline void futex_wait(uint32_t *word, uint32_t expected, const struct timespec *timeout)
{
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, timeout, 0, 0);
}

static inline void futex_wake(uint32_t *word, int waiters)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, waiters, 0, 0, 0);
}

enum { LOCK_FREE, LOCK_HELD, LOCK_CONTENDED };

/* All zero is unlocked. */
struct lock {
    uint32_t state;
};

static inline bool lock_try(struct lock *lock)
{
    uint32_t expected = LOCK_FREE;
    return __atomic_compare_exchange_n(&lock->state, &expected, LOCK_HELD, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static inline void lock_take(struct lock *lock)
{
    if (lock_try(lock))
        return;
    while (__atomic_exchange_n(&lock->state, LOCK_CONTENDED, __ATOMIC_ACQUIRE) != LOCK_FREE)
        futex_wait(&lock->state, LOCK_CONTENDED, NULL);
}

static inline void lock_release(struct lock *lock)
{
    if (__atomic_exchange_n(&lock->state, LOCK_FREE, __ATOMIC_RELEASE) == LOCK_CONTENDED)
        futex_wake(&lock->state, 1);
}

#endif
