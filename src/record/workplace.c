#include "record/workplace.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/claim.h"
#include "base/folder.h"
#include "base/text.h"
#include "record/facts.h"
#include "record/recording.h"

/* Hidden, so that it is not among the folder's contents. */
#define CLAIM_NAME ".claim"

enum outcome { CLAIMED, TAKEN, FAILED };

static char *expand_name(const char *pattern)
{
    GString *name = g_string_new(NULL);
    for (const char *at = pattern; *at; at++) {
        if (*at != '%' || !at[1] || !strchr("hrp%", at[1]))
            g_string_append_c(name, *at);
        else if (*++at == 'h')
            g_string_append(name, g_get_host_name());
        else if (*at == 'r')
            g_string_append(name, facts_rank() ? facts_rank() : "0");
        else if (*at == 'p')
            g_string_append_printf(name, "%d", getpid());
        else
            g_string_append_c(name, '%');
    }
    return g_string_free(name, FALSE);
}

/* The manifest goes first, so that what a kill leaves of the rest never passes for a whole recording. */
static void remove_contents(const char *folder)
{
    g_autofree char *manifest = g_build_filename(folder, RECORDING_MANIFEST, NULL);
    unlink(manifest);
    struct error ignored;
    g_autoptr(GPtrArray) names = folder_list(folder, &ignored);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(folder, names->pdata[i], NULL);
        folder_remove(path);
    }
}

static enum outcome claim_folder(struct workplace *place, struct error *err)
{
    struct stat status;
    bool is_new = mkdir(place->folder, 0700) == 0;
    if (!is_new && errno != EEXIST) {
        error_format(err, "%s: cannot create it: %m; name another place with -o", place->run);
        return FAILED;
    }
    if (lstat(place->folder, &status) == 0 && !S_ISDIR(status.st_mode)) {
        error_format(err, "%s is in the way; choose another name with -o", place->folder);
        return TAKEN;
    }
    g_autofree char *claim = g_build_filename(place->folder, CLAIM_NAME, NULL);
    bool was_abandoned = access(claim, F_OK) == 0;
    if ((place->claim = claim_file(claim)) >= 0) {
        if (was_abandoned && !recording_recognizes(place->folder))
            remove_contents(place->folder);
        return CLAIMED;
    }
    /* The folder is gone if its recording has just ended, and closed if that is another user's. */
    if (errno == EBUSY || errno == ENOENT || (errno == EACCES && !is_new)) {
        error_format(err, "%s: another recording is under way; choose another name, such as -o 'run.%%p.mlens'",
                     place->run);
        return TAKEN;
    }
    error_format(err, "%s: cannot create it: %m; name another place with -o", place->run);
    rmdir(place->folder);
    return FAILED;
}

static bool clear_earlier_records(const struct workplace *place, bool force, struct error *err)
{
    g_autoptr(GPtrArray) names = folder_list(place->folder, err);
    if (!names || names->len == 0)
        return names != NULL;
    if (!recording_recognizes(place->folder))
        return error_set(err, "%s is in the way; choose another name with -o", place->folder);
    g_autofree char *word = text_shell_word(place->folder);
    if (!force)
        return error_set(
            err, "an earlier recording left records; `memlens import %s` reads them, and --force drops them", word);
    remove_contents(place->folder);
    return true;
}

/* Finds out before the program runs, not after, that the run file cannot be made. */
static bool can_create(const char *path, bool force, struct error *err)
{
    struct run *trial = run_create(path, force, err);
    run_close(trial);
    return trial != NULL;
}

static void open_entrance(struct workplace *place)
{
    place->entrance = g_strdup_printf("%s/entrance-%08x", place->folder, g_random_int());
    if (symlink(".", place->entrance) != 0) /* some file systems have no links */
        *strrchr(place->entrance, '/') = '\0';
}

static enum outcome take(struct workplace *place, const char *run, bool force, struct error *err)
{
    g_autofree char *folder = g_strconcat(run, RECORDING_SUFFIX, NULL);
    *place = (struct workplace){g_strdup(run), folder_absolute(folder), NULL, -1};
    enum outcome outcome = claim_folder(place, err);
    if (outcome == CLAIMED && !can_create(run, force, err))
        outcome = access(run, F_OK) == 0 ? TAKEN : FAILED;
    if (outcome == CLAIMED && !clear_earlier_records(place, force, err))
        outcome = TAKEN;
    if (outcome == CLAIMED)
        open_entrance(place);
    else
        workplace_close(place, true);
    return outcome;
}

bool workplace_open(struct workplace *place, const json_t *options, const char *program, struct error *err)
{
    bool force = options_given(options, "force");
    if (options_given(options, "output")) {
        g_autofree char *run = expand_name(options_text(options, "output", ""));
        return take(place, run, force, err) == CLAIMED;
    }
    g_autofree char *stem = g_path_get_basename(program);
    enum outcome outcome = TAKEN;
    for (unsigned n = 0; outcome == TAKEN; n++) {
        g_autofree char *run = n ? g_strdup_printf("%s.%u.mlens", stem, n) : g_strdup_printf("%s.mlens", stem);
        if (force || access(run, F_OK) != 0)
            outcome = take(place, run, force, err);
    }
    return outcome == CLAIMED;
}

void workplace_shut_entrance(const struct workplace *place)
{
    if (place->entrance)
        unlink(place->entrance);
}

void workplace_close(struct workplace *place, bool keep_records)
{
    if (place->claim >= 0) {
        workplace_shut_entrance(place);
        if (!keep_records)
            remove_contents(place->folder);
        g_autofree char *claim = g_build_filename(place->folder, CLAIM_NAME, NULL);
        unlink(claim);
        close(place->claim);
        rmdir(place->folder);
    }
    g_free(place->entrance);
    g_free(place->folder);
    g_free(place->run);
}
