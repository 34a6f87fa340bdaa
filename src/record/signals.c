#include "record/signals.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/install.h"
#include "record/relay/request.h"

static const int passed_on[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
static struct sigaction before[G_N_ELEMENTS(passed_on)];
static volatile sig_atomic_t program_pid, relay_link;
static pid_t relay_pid;

static void pass_on(int signal, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    struct relay_request request = {.program = program_pid, .sender = info->si_pid, .signal = signal};
    if (send(relay_link, &request, sizeof request, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
        kill(program_pid, signal);
    errno = saved_errno;
}

/* Returns 0 or an errno. */
static int spawn_relay(const char *path, char *const *argv, int input)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "signal-relay");
    g_strv_builder_addv(builder, (const char **)argv);
    g_auto(GStrv) words = g_strv_builder_end(builder);

    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDOUT_FILENO);
    int failure = posix_spawn(&relay_pid, path, &actions, &attributes, words, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

bool signals_pass_on(pid_t program, char *const *argv, struct error *err)
{
    g_autofree char *path = install_path("lib/memlens/signal-relay");
    int link[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link) != 0)
        return error_set(err, "%s: cannot start it: %m", path);
    int failure = spawn_relay(path, argv, link[1]);
    close(link[1]);
    if (failure) {
        close(link[0]);
        relay_pid = 0;
        return error_set(err, "%s: cannot start it: %s", path, g_strerror(failure));
    }
    program_pid = program;
    relay_link = link[0];
    struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < G_N_ELEMENTS(passed_on); i++)
        sigaction(passed_on[i], &action, &before[i]);
    return true;
}

void signals_take_back(void)
{
    if (!relay_pid)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(passed_on); i++)
        sigaction(passed_on[i], &before[i], NULL);
    kill(relay_pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(relay_pid, NULL, 0));
    close(relay_link);
    relay_pid = 0;
}
