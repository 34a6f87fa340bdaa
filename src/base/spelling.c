#include "base/spelling.h"

#include <glib.h>
#include <string.h>

#include "base/text.h"

enum { LONGEST_WORD = 128, MOST_EDITS = 2 };

/* Levenshtein's distance, blind to letter case. */
static unsigned edits_between(const char *a, const char *b)
{
    size_t length = strlen(b);
    unsigned row[LONGEST_WORD + 1];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        unsigned diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            unsigned replaced = diagonal + (g_ascii_tolower(*a) != g_ascii_tolower(b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

void spelling_offer(struct spelling *spelling, const char *word)
{
    if (strlen(word) > LONGEST_WORD || strlen(spelling->typed) > LONGEST_WORD)
        return;
    unsigned distance = edits_between(spelling->typed, word);
    bool is_close = distance <= MOST_EDITS && distance <= strlen(word) / 2;
    if (is_close && (!spelling->nearest || distance < spelling->distance))
        *spelling = (struct spelling){spelling->typed, word, distance};
}

char *spelling_hint(const struct spelling *spelling, const char *prefix)
{
    if (!spelling->nearest)
        return g_strdup("");
    g_autofree char *word = text_printable(spelling->nearest);
    return g_strdup_printf(" (did you mean %s%s?)", prefix, word);
}
