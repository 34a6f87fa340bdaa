#include "record/child.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/signals.h"

char *child_find_program(const char *name, int *status, struct error *err)
{
    char *path = g_find_program_in_path(name);
    if (path && strchr(name, '/')) {
        /* GLib makes it absolute, which a script would see in $0. */
        g_free(path);
        path = g_strdup(name);
    }
    if (path)
        return path;
    bool exists = strchr(name, '/') && access(name, F_OK) == 0;
    *status = exists ? EXIT_CANNOT_EXECUTE : EXIT_NOT_FOUND;
    if (exists)
        error_format(err, "%s: not an executable file", name);
    else if (g_file_test(name, G_FILE_TEST_IS_REGULAR))
        error_format(err, "%s: not on PATH; for the file in this folder, write ./%s", name, name);
    else
        error_format(err, "%s: no such program", name);
    return NULL;
}

static void silence_streams(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0)
        return;
    if (lseek(STDIN_FILENO, 0, SEEK_CUR) < 0)
        dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
}

/* Waits for a byte on `link`, then becomes the program or sends back errno. */
[[noreturn]] static void become_program(const struct recording *recording, int link)
{
    char go;
    if (TEMP_FAILURE_RETRY(read(link, &go, 1)) == 1) {
        if (recording->native)
            silence_streams();
        execvpe(recording->program, recording->argv, recording->environment);
        int failure = errno;
        send(link, &failure, sizeof failure, MSG_NOSIGNAL);
    }
    _exit(EXIT_OWN_FAILURE);
}

static bool release(struct recording *recording, int link, struct child_result *result, struct error *err)
{
    int failure;
    send(link, "", 1, MSG_NOSIGNAL);
    if (TEMP_FAILURE_RETRY(read(link, &failure, sizeof failure)) != sizeof failure)
        return true;
    result->status = failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
    return error_set(err, "%s: cannot execute it: %s", recording->program, g_strerror(failure));
}

bool child_run(struct recording *recording, struct child_result *result, struct error *err)
{
    *result = (struct child_result){.status = EXIT_OWN_FAILURE};
    int link[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) != 0)
        return error_set(err, "cannot start the program: %m");
    fflush(NULL);
    pid_t pid = fork();
    if (pid == 0) {
        close(link[0]);
        become_program(recording, link[1]);
    }
    close(link[1]);
    if (pid < 0) {
        close(link[0]);
        return error_set(err, "cannot start the program: %m");
    }

    /* A launcher that ignores SIGCHLD would cost us the program's status. */
    void (*child_handler)(int) = signal(SIGCHLD, SIG_DFL);

    bool started = signals_pass_on(pid, recording->argv, err) &&
                   (!recording->profiler->attach || recording->profiler->attach(recording, pid, err));
    int64_t start_us = g_get_monotonic_time();
    started = started && release(recording, link[0], result, err);
    close(link[0]);
    TEMP_FAILURE_RETRY(waitid(P_PID, pid, &(siginfo_t){}, WEXITED | WNOWAIT));
    signals_take_back();
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));

    signal(SIGCHLD, child_handler);
    if (started) {
        result->wall_ns = (g_get_monotonic_time() - start_us) * 1000;
        result->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        result->status = result->signal ? EXIT_SIGNAL_BASE + result->signal : WEXITSTATUS(status);
    }
    return started;
}
