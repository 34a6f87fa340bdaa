#include "base/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/claim.h"

struct draft {
    char *path;
    char *temporary; /* NULL if the path is written in place */
    bool overwrite;
    _Atomic bool committed;
    FILE *stream;
    struct draft *_Atomic next;
};

/* Only the main thread changes the list. */
static struct draft *_Atomic drafts;

static void remove_drafts_and_die(int number)
{
    for (const struct draft *draft = drafts; draft; draft = draft->next)
        if (draft->temporary && !draft->committed)
            unlink(draft->temporary);
    raise(number);
}

static void do_nothing(int number)
{
}

/* A handler, unlike SIG_IGN, is not passed on to a program that memlens starts. */
static void catch_unless_taken(int number, void (*handler)(int), int flags)
{
    struct sigaction before;
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
        sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

static void catch_signals(void)
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU};
    for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++)
        catch_unless_taken(fatal[i], remove_drafts_and_die, SA_RESETHAND);
    /* The write that passes `ulimit -f` then fails as on a full disk. */
    catch_unless_taken(SIGXFSZ, do_nothing, SA_RESTART);
}

static struct draft *draft_new(const char *path, char *temporary, bool overwrite, FILE *stream)
{
    struct draft *draft = g_new(struct draft, 1);
    *draft = (struct draft){g_strdup(path), temporary, overwrite, false, stream, drafts};
    drafts = draft;
    catch_signals();
    return draft;
}

static bool fail_as_existing(const char *path, struct error *err)
{
    return error_set(err, "%s: already exists; choose another name with -o, or replace it with --force", path);
}

static bool may_replace(const char *path, bool overwrite, struct error *err)
{
    struct stat existing;
    if (stat(path, &existing) != 0)
        return true;
    if (!S_ISREG(existing.st_mode))
        return error_set(err, "%s: is not a regular file", path);
    return overwrite || fail_as_existing(path, err);
}

struct draft *draft_open(const char *path, bool overwrite, struct error *err)
{
    if (!may_replace(path, overwrite, err))
        return NULL;
    g_autofree char *temporary = g_strconcat(path, DRAFT_SUFFIX, NULL);
    int fd = claim_file(temporary);
    if (fd >= 0)
        return draft_new(path, g_steal_pointer(&temporary), overwrite, fdopen(fd, "w"));
    if (errno == EBUSY)
        error_format(err, "%s: another memlens is writing it", path);
    else
        error_format(err, "%s: cannot create it: %m", path);
    return NULL;
}

struct draft *draft_open_output(const char *path, struct error *err)
{
    struct stat existing;
    if (lstat(path, &existing) != 0 || S_ISREG(existing.st_mode))
        return draft_open(path, true, err);
    FILE *stream = fopen(path, "we");
    if (stream)
        return draft_new(path, NULL, true, stream);
    error_format(err, "%s: %m", path);
    return NULL;
}

FILE *draft_stream(const struct draft *draft)
{
    return draft->stream;
}

const char *draft_path(const struct draft *draft)
{
    return draft->temporary ? draft->temporary : draft->path;
}

static bool take_name(const struct draft *draft)
{
    if (draft->overwrite)
        return rename(draft->temporary, draft->path) == 0;
    if (renameat2(AT_FDCWD, draft->temporary, AT_FDCWD, draft->path, RENAME_NOREPLACE) == 0)
        return true;
    /* NFS has no RENAME_NOREPLACE. */
    return errno == EINVAL && link(draft->temporary, draft->path) == 0 && unlink(draft->temporary) == 0;
}

bool draft_commit(struct draft *draft, struct error *err)
{
    /* NFS reports a full disk when a descriptor is closed, and the stream's own has to keep the claim. */
    if (fflush(draft->stream) != 0 || ferror(draft->stream) || close(dup(fileno(draft->stream))) != 0)
        return error_set(err, "%s: cannot write it: %m", draft->path);
    draft->committed = !draft->temporary || take_name(draft);
    if (!draft->committed && errno == EEXIST)
        return fail_as_existing(draft->path, err);
    return draft->committed || error_set(err, "%s: cannot create it: %m", draft->path);
}

void draft_close(struct draft *draft)
{
    if (!draft)
        return;
    if (draft->temporary && !draft->committed)
        unlink(draft->temporary);
    struct draft *_Atomic *place = &drafts;
    while (*place != draft)
        place = &(*place)->next;
    *place = draft->next;
    fclose(draft->stream);
    g_free(draft->temporary);
    g_free(draft->path);
    g_free(draft);
}

bool draft_save(const char *path, const void *bytes, size_t size, struct error *err)
{
    struct draft *draft = draft_open_output(path, err);
    if (draft && size)
        fwrite(bytes, 1, size, draft->stream);
    bool ok = draft && draft_commit(draft, err);
    draft_close(draft);
    return ok;
}
