#include "serve/import_job.h"

#include <glib.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Lives in memory that parent and child share. */
struct import_job {
    pid_t child; /* 0 once it has been waited for */
    _Atomic double progress;
    struct error failure;
};

static bool note_progress(void *job, int64_t done, int64_t total)
{
    ((struct import_job *)job)->progress = total > 0 ? (double)done / (double)total : 0;
    return true;
}

[[noreturn]] static void run_child(struct import_job *job, struct import_request request)
{
    /* The server's handlers would pass the child's signals to the parent's event loop. */
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    signal(SIGHUP, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    request.progress = note_progress;
    request.context = job;
    _exit(import_run(&request, NULL, &job->failure) ? EXIT_SUCCESS : EXIT_FAILURE);
}

struct import_job *import_job_start(struct import_request request, struct error *err)
{
    struct import_job *job = mmap(NULL, sizeof *job, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = job == MAP_FAILED ? -1 : fork();
    if (child == 0)
        run_child(job, request);
    if (child > 0) {
        job->child = child;
        return job;
    }
    error_format(err, "%s: cannot start the import: %m", request.paths[0]);
    if (job != MAP_FAILED)
        munmap(job, sizeof *job);
    return NULL;
}

double import_job_progress(const struct import_job *job)
{
    return job->progress;
}

bool import_job_ended(struct import_job *job, struct error *failure)
{
    int status = 0;
    if (waitpid(job->child, &status, WNOHANG) == 0)
        return false;
    job->child = 0;
    if (WIFSIGNALED(status))
        error_format(failure, "the import was stopped: %s", strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status) != EXIT_SUCCESS)
        *failure = job->failure;
    return true;
}

void import_job_free(struct import_job *job)
{
    if (job->child) {
        kill(job->child, SIGKILL);
        waitpid(job->child, NULL, 0);
    }
    munmap(job, sizeof *job);
}
