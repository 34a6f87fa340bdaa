/* signal-relay: gives the program each signal that memlens got, unless the program got it too.
 *
 * Linux does not tell a process whether a signal was for it alone, for its group, or one of many that a job scheduler
 * sent. This process stands in the program's group with every signal blocked, and has the program's words as its
 * arguments, so whatever picks out the program picks it too. It is a file of its own so that nothing takes it for
 * memlens. */
#include <errno.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "record/relay/request.h"

/* Signals this close together are taken for one act, such as timeout(1)'s to its child and then to its group. */
constexpr long TOGETHER_NS = 20'000'000;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

static bool came_here_too(const struct relay_request *request)
{
    static long came_ns[NSIG];
    bool just_came = now_ns() - came_ns[request->signal] < TOGETHER_NS;
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, request->signal);
    siginfo_t info;
    while (TEMP_FAILURE_RETRY(sigtimedwait(&wanted, &info, &(struct timespec){.tv_nsec = TOGETHER_NS})) > 0) {
        if (info.si_pid == request->sender) {
            came_ns[request->signal] = now_ns();
            return true;
        }
    }
    return just_came;
}

int main(void)
{
    struct relay_request request;
    while (TEMP_FAILURE_RETRY(read(STDIN_FILENO, &request, sizeof request)) == sizeof request) {
        bool has_it = came_here_too(&request) && getpgid(request.program) == getpgrp();
        if (!has_it && request.sender != request.program)
            kill(request.program, request.signal);
    }
    return 0;
}
