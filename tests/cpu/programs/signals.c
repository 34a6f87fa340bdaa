/* Signal handling that a translator can get wrong. Each case prints what it saw, for comparison with a native run. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE = 4096, ALTERNATE_STACK_BYTES = 1 << 16 };

static volatile sig_atomic_t seen;
static sigjmp_buf escape;
static char *page;
static int pipe_ends[2];

static void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
    sigaction(signal, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags}, NULL);
}

static void start_timer(long microseconds, long interval)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, interval}, {0, microseconds}}, NULL);
}

static void count(int signal, siginfo_t *info, void *context)
{
    seen++;
}

static int is_blocked(int signal)
{
    sigset_t set;
    sigprocmask(SIG_BLOCK, NULL, &set);
    return sigismember(&set, signal);
}

extern const char faulting_load[], after_load[], bad_opcode[], after_trap[], bad_division[];

static void skip_load(int signal, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    printf("fault at the load %d, address %p, code %d, r10 %lld, r11 %lld, rcx %lld, carry %lld, blocked %d\n",
           registers[REG_RIP] == (greg_t)faulting_load, info->si_addr, info->si_code, registers[REG_R10],
           registers[REG_R11], registers[REG_RCX], registers[REG_EFL] & 1, is_blocked(SIGSEGV));
    registers[REG_RIP] = (greg_t)after_load;
    registers[REG_R11] = 99;
}

__attribute__((noinline)) static void load_from(uint64_t address)
{
    long result;
    __asm__ volatile("mov $10, %%r10; mov $11, %%r11; mov $3, %%ecx; stc\n"
                     "faulting_load: mov (%1), %%r10\n"
                     "after_load: lea (%%r10, %%r11), %0"
                     : "=r"(result)
                     : "r"(address)
                     : "r10", "r11", "rcx", "cc");
    printf("result %ld\n", result);
}

static void context_is_exact(void)
{
    handle(SIGSEGV, skip_load, 0);
    load_from(8);
    load_from(UINT64_C(0xdeadbeefdeadbeef));
    load_from(UINT64_MAX - 100);
}

static void report_place(int signal, siginfo_t *info, void *context)
{
    const char *at = (const char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    const char *expected = signal == SIGILL    ? bad_opcode
                           : signal == SIGTRAP ? after_trap
                           : signal == SIGFPE  ? bad_division
                                               : page;
    printf("signal %d, code %d, place %d, address %d\n", signal, info->si_code, at == expected, info->si_addr == at);
    siglongjmp(escape, 1);
}

static void other_faults(void)
{
    page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle(SIGILL, report_place, 0);
    handle(SIGTRAP, report_place, 0);
    handle(SIGFPE, report_place, 0);
    handle(SIGSEGV, report_place, 0);
    if (!sigsetjmp(escape, 1))
        __asm__ volatile("nop; bad_opcode: ud2");
    if (!sigsetjmp(escape, 1))
        __asm__ volatile("int3; after_trap: nop");
    if (!sigsetjmp(escape, 1))
        __asm__ volatile("xor %%ecx, %%ecx; bad_division: div %%ecx" : : : "rax", "rcx", "rdx");
    if (!sigsetjmp(escape, 1))
        ((void (*)(void))page)();
    munmap(page, PAGE);
    if (!sigsetjmp(escape, 1))
        ((void (*)(void))page)();
}

static void unprotect(int signal, siginfo_t *info, void *context)
{
    seen++;
    mprotect((void *)((uintptr_t)info->si_addr / PAGE * PAGE), PAGE, PROT_READ | PROT_WRITE);
}

static void faults_are_retried(void)
{
    size_t size = 4 * PAGE;
    char *to = page = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    seen = 0;
    handle(SIGSEGV, unprotect, 0);
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(7) : "memory");
    printf("%d faults, last byte %d\n", seen, page[4 * PAGE - 1]);
}

static void on_overflow(int signal, siginfo_t *info, void *context)
{
    stack_t stack;
    sigaltstack(NULL, &stack);
    printf("on the alternate stack %d %d\n", stack.ss_flags, (size_t)((char *)&stack - page) < ALTERNATE_STACK_BYTES);
    siglongjmp(escape, 1);
}

static void stack_overflow(void)
{
    page = malloc(ALTERNATE_STACK_BYTES);
    sigaltstack(&(stack_t){.ss_sp = page, .ss_size = ALTERNATE_STACK_BYTES}, NULL);
    handle(SIGSEGV, on_overflow, SA_ONSTACK);
    if (!sigsetjmp(escape, 1))
        __asm__ volatile("1: call 1b");
}

static void feed_pipe(int signal, siginfo_t *info, void *context)
{
    seen += (int)write(pipe_ends[1], "x", 1);
}

static void calls_restart_or_fail(void)
{
    for (int flags = 0; flags <= SA_RESTART && pipe(pipe_ends) == 0; flags += SA_RESTART) {
        char byte;
        handle(SIGALRM, feed_pipe, flags);
        start_timer(100000, 0);
        errno = 0;
        ssize_t size = read(pipe_ends[0], &byte, 1);
        printf("read gave %zd, errno %d\n", size, errno);
    }
}

static void report_mask(int signal, siginfo_t *info, void *context)
{
    printf("in handler: blocked %d %d, saved %d, value %d\n", is_blocked(SIGUSR1), is_blocked(SIGUSR2),
           sigismember(&((ucontext_t *)context)->uc_sigmask, SIGUSR2), info->si_value.sival_int);
}

static void masks(void)
{
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    handle(SIGUSR1, report_mask, 0);
    handle(SIGRTMIN, report_mask, 0);
    sigprocmask(SIG_SETMASK, &all, NULL);
    sigqueue(getpid(), SIGUSR1, (union sigval){1});
    printf("suspended %d, then blocked %d\n", sigsuspend(&none), is_blocked(SIGSEGV));
    sigqueue(getpid(), SIGUSR1, (union sigval){2});
    printf("polled %d\n", ppoll(NULL, 0, NULL, &none));

    seen = 0;
    handle(SIGSEGV, count, SA_RESETHAND);
    raise(SIGSEGV);
    for (int i = 3; i < 6; i++)
        sigqueue(getpid(), SIGRTMIN, (union sigval){i});
    printf("while blocked %d\n", seen);
    sigprocmask(SIG_SETMASK, &none, NULL);
    printf("after %d, reset %d\n", seen, signal(SIGSEGV, SIG_DFL) == SIG_DFL);
}

static void deaths(void)
{
    static const int signals[] = {SIGSEGV, SIGTERM, SIGABRT, SIGPIPE};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        int status;
        fflush(stdout);
        if (fork() == 0) {
            if (signals[i] == SIGSEGV)
                __asm__ volatile("movb $0, 0");
            raise(signals[i]);
            _exit(0);
        }
        wait(&status);
        printf("died of %d\n", WTERMSIG(status));
    }
}

static void clobber(int signal, siginfo_t *info, void *context)
{
    __asm__ volatile("pxor %%xmm1, %%xmm1; xor %%r10d, %%r10d; xor %%r11d, %%r11d" : : : "xmm1", "r10", "r11", "cc");
    seen++;
}

/* No system call and no dead flags: only a signal that is really delivered ends this loop. */
static void spinning_keeps_its_state(void)
{
    long vector, scratch;
    seen = 0;
    handle(SIGALRM, clobber, 0);
    start_timer(200, 200);
    __asm__ volatile("mov $5, %%r11d; movq %%r11, %%xmm1; stc\n"
                     "1: mov %2, %%ecx; lea -50(%%rcx), %%ecx; bswap %%ecx; movzbl %%cl, %%ecx; jrcxz 2f; jc 1b; ud2\n"
                     "2: movq %%xmm1, %0; mov %%r11, %1"
                     : "=r"(vector), "=r"(scratch)
                     : "m"(seen)
                     : "rcx", "r11", "xmm1", "cc");
    start_timer(0, 0);
    printf("kept %ld %ld\n", vector, scratch);
}

int main(void)
{
    context_is_exact();
    other_faults();
    faults_are_retried();
    stack_overflow();
    calls_restart_or_fail();
    masks();
    deaths();
    spinning_keeps_its_state();
    return 0;
}
