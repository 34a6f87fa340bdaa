/* Suggestions for a word that the user mistyped. */
#pragma once

struct spelling {
    const char *typed;
    const char *nearest; /* NULL until a word is close enough to suggest */
    unsigned distance;
};

/* Start from `{typed}`, and offer each known word. The words must outlive the spelling. */
void spelling_offer(struct spelling *spelling, const char *word);

/* " (did you mean PREFIXWORD?)", or "" if no word was close. The caller frees it. */
char *spelling_hint(const struct spelling *spelling, const char *prefix);
