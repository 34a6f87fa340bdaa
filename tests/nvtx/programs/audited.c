/*
 * Makes the auditor calls that its input lists, a line each, and prints each one's status:
 *
 *   open SLOTS | close | before|after EVENT CALLER [NUMBER SLOT] | incident TYPE - [NUMBER SLOT] | race
 */
#include <memlens/audit.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORDS = 5, RACERS = 4, RACED_RANGES = 2000, DECIMAL = 10 };

static struct memlens_auditor auditor;
static atomic_int starts, ends;

static void ignore_report(void *data, enum memlens_audit_status status, const char *message)
{
}

static void *start_and_end_the_same_ranges(void *unused)
{
    for (uint64_t i = 0; i < RACED_RANGES; i++) {
        struct memlens_audit_context context = {i / 8, 0};
        const char caller[] = {(char)('a' + i % 8), '\0'};
        starts += memlens_audit_before(&auditor, "Race", caller, &context) == MEMLENS_AUDIT_OK;
        ends += memlens_audit_after(&auditor, "Race", caller, &context) == MEMLENS_AUDIT_OK;
    }
    return NULL;
}

/* The number of ranges left open, which must be none: each thread's last call on a range is an end. */
static int race(void)
{
    pthread_t threads[RACERS];
    auditor.report = ignore_report;
    for (int i = 0; i < RACERS; i++)
        pthread_create(&threads[i], NULL, start_and_end_the_same_ranges, NULL);
    for (int i = 0; i < RACERS; i++)
        pthread_join(threads[i], NULL);
    auditor.report = NULL;
    return starts >= RACED_RANGES ? starts - ends : -1;
}

static int perform(const char **words)
{
    struct memlens_audit_context given = {strtoull(words[3], NULL, DECIMAL),
                                          (uint32_t)strtoul(words[4], NULL, DECIMAL)};
    const struct memlens_audit_context *context = *words[3] ? &given : NULL;
    if (strcmp(words[0], "open") == 0)
        return memlens_audit_open(&auditor, "framework", (uint32_t)strtoul(words[1], NULL, DECIMAL));
    if (strcmp(words[0], "close") == 0)
        return memlens_audit_close(&auditor);
    if (strcmp(words[0], "before") == 0)
        return memlens_audit_before(&auditor, words[1], words[2], context);
    if (strcmp(words[0], "after") == 0)
        return memlens_audit_after(&auditor, words[1], words[2], context);
    if (strcmp(words[0], "incident") == 0)
        return memlens_audit_incident(&auditor, words[1], context);
    return race();
}

int main(void)
{
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0) {
        const char *words[MAX_WORDS];
        char *rest = line;
        for (int i = 0; i < MAX_WORDS; i++)
            words[i] = rest ? strsep(&rest, " \n") : "";
        printf("%d\n", perform(words));
    }
    free(line);
    return 0;
}
