/*
 * Threads compute a checksum while signals rain on them, and while one of them forks and starts further threads.
 * `storm ROUNDS` prints the checksums. `step` runs a known number of times, with one read and one write.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { WORKERS = 3, CELLS = 512, STEPS_PER_ROUND = 1000, ROUNDS_PER_FORK = 500 };

static long rounds;
static atomic_int working = WORKERS;
static atomic_long handled, sent, received;

/* Five instructions with the return, whose read is the second. */
uint64_t step(uint64_t *cell, uint64_t sum);
__asm__(".text\n.type step, @function\n"
        "step: mov (%rdi), %r11; lea 1(%r11, %rsi, 2), %r10; mov %r10, (%rdi); mov %r10, %rax; ret\n"
        ".size step, . - step");

static void on_signal(int signal)
{
    volatile double scratch = 1.0 / (double)++handled; /* overwrites a vector register */
    if (signal != SIGUSR1 && signal != SIGPROF && scratch > 0)
        received++;
}

static void *nothing(void *argument)
{
    return argument;
}

static void multiply(void)
{
    pthread_t thread;
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    pthread_create(&thread, NULL, nothing, NULL);
    pthread_join(thread, NULL);
    waitpid(child, NULL, 0);
}

static void *work(void *argument)
{
    uint64_t (*volatile call)(uint64_t *, uint64_t) = step;
    uint64_t cells[CELLS] = {0}, copy[CELLS], sum = (uintptr_t)argument;
    double real = 0;
    for (long round = 0; round < rounds; round++) {
        for (int i = 0; i < STEPS_PER_ROUND; i++) {
            sum += call(&cells[sum % CELLS], sum) >> 3;
            real += (double)(sum & 0xff);
        }
        memcpy(copy, cells, sizeof copy);
        sum += copy[sum % CELLS] + (uint64_t)(getppid() < 0);
        if (!argument && round % ROUNDS_PER_FORK == 0)
            multiply();
    }
    /* Stays until the last signal is sent. */
    for (working--; working >= 0;)
        usleep(1000);
    return (void *)(sum + (uint64_t)real);
}

int main(int count, char **arguments)
{
    pthread_t threads[WORKERS];
    rounds = count > 1 ? strtol(arguments[1], NULL, 10) : 1;
    signal(SIGUSR1, on_signal);
    signal(SIGRTMIN, on_signal);
    signal(SIGPROF, on_signal);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (uintptr_t i = 0; i < WORKERS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; working > 0; i++) {
        pthread_kill(threads[i % WORKERS], SIGUSR1);
        sent += sent - received < WORKERS && pthread_kill(threads[i % WORKERS], SIGRTMIN) == 0;
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
    /* Real-time signals queue, so none may be lost. */
    while (received < sent)
        usleep(1000);
    working = -1;
    for (int i = 0; i < WORKERS; i++) {
        void *sum;
        pthread_join(threads[i], &sum);
        printf("%p\n", sum);
    }
    printf("extra signals: %ld\n", received - sent);
    return 0;
}
