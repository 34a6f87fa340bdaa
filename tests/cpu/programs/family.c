/* Starts children in every way, and prints what a process can learn of itself. `touch` runs once in each process. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { WRITES = 1000 };

static volatile int cells[WRITES];

__attribute__((noinline)) static void touch(void)
{
    for (int i = 0; i < WRITES; i++)
        cells[i] = i;
}

static void describe_self(void)
{
    char path[4096] = "", name[16] = "", line[256] = "";
    struct timespec now;
    int fd = open("/proc/self/cmdline", O_RDONLY);
    prctl(PR_GET_NAME, name);
    if (readlink("/proc/self/exe", path, sizeof path - 1) > 0 && read(fd, line, sizeof line - 1) > 0)
        printf("%s, named %s, run as %s and %s, next descriptor %d\n", path, name, (char *)getauxval(AT_EXECFN), line,
               fd);
    printf("clock %d, processor %d\n", clock_gettime(CLOCK_MONOTONIC, &now), sched_getcpu() >= 0);
    close(fd);
    fflush(stdout);
}

static void reap(const char *how)
{
    int status;
    wait(&status);
    printf("%s: status %d\n", how, WEXITSTATUS(status));
    fflush(stdout);
}

static void *outlive_main(void *argument)
{
    pthread_join(*(pthread_t *)argument, NULL);
    puts("the last thread ends the process");
    return NULL;
}

int main(int count, char **arguments)
{
    touch();
    describe_self();
    if (count > 1) {
        for (char **variable = environ; *variable; variable++)
            puts(*variable);
        return 3;
    }
    char *child[] = {"child", "argument", NULL}, *variables[] = {"ONLY=this", NULL};
    if (fork() == 0) {
        touch();
        _exit(2);
    }
    reap("fork");
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork,bugprone-unsafe-functions): it is what is tested */
    if (vfork() == 0) {
        execve(arguments[0], child, variables);
        _exit(1);
    }
    reap("vfork");
    if (fork() == 0)
        _exit(fexecve(open(arguments[0], O_RDONLY | O_CLOEXEC), (char *[]){"child", "", NULL}, variables));
    reap("fexecve");
    pid_t pid;
    posix_spawn(&pid, arguments[0], NULL, NULL, child, variables);
    reap("posix_spawn");
    printf("missing: %d\n", posix_spawn(&pid, "/no/such/file", NULL, NULL, child, variables));
    execve("/etc/passwd", child, variables);
    printf("not executable: %d\n", errno);

    static pthread_t main_thread;
    pthread_t thread;
    main_thread = pthread_self();
    pthread_create(&thread, NULL, outlive_main, &main_thread);
    pthread_exit(NULL);
}
