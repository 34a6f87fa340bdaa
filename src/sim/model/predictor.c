#include "sim/model/predictor.h"

/* Each branch shifts the history by HISTORY_STEP bits, so the two tables see the last 6 and the last 32. */
enum { HISTORY_STEP = 2, SHORT_HISTORY_BITS = 12, MAX_CONFIDENCE = 3, SETTLED_STREAK = 64 };

static void train(struct predictor_entry *entry, uint16_t target)
{
    if (entry->target == target)
        entry->confidence += entry->confidence < MAX_CONFIDENCE;
    else if (entry->confidence > 0)
        entry->confidence--;
    else
        entry->target = target;
}

static void claim(struct predictor_entry *entry, uint8_t tag, uint16_t target)
{
    if (entry->confidence > 0)
        entry->confidence--;
    else
        *entry = (struct predictor_entry){.target = target, .tag = tag};
}

static bool learn_tagged(struct predictor *predictor, struct predictor_entry *base, uint64_t from, uint16_t target)
{
    uint64_t history = predictor->history;
    uint64_t short_key = (from + (history << (64 - SHORT_HISTORY_BITS) >> 16)) * SIM_HASH_FACTOR;
    uint64_t long_key = ((from << 16) ^ history ^ history >> 29) * SIM_HASH_FACTOR;
    struct predictor_entry *recent = &predictor->recent[short_key >> (64 - PREDICTOR_TABLE_BITS)];
    struct predictor_entry *distant = &predictor->distant[long_key >> (64 - PREDICTOR_TABLE_BITS)];
    uint8_t short_tag = (uint8_t)(short_key >> 40), long_tag = (uint8_t)(long_key >> 40);
    predictor->history = history << HISTORY_STEP ^ (target * SIM_HASH_FACTOR >> 58);

    struct predictor_entry *provider = recent->tag == short_tag ? recent : base;
    provider = distant->tag == long_tag ? distant : provider;
    bool right = provider->target == target;
    train(provider, target);
    if (provider != base)
        train(base, target);
    if (right)
        return true;
    if (provider == base)
        claim(recent, short_tag, target);
    else if (provider == recent)
        claim(distant, long_tag, target);
    return false;
}

bool predictor_foresaw(struct predictor *predictor, struct predictor_branch *branch, uint64_t address, uint32_t next)
{
    if (branch->expected == next)
        return true;
    /* A branch with no past is taken to be right: most are guards that fall through, as a core expects. */
    if (!branch->seen || predictor->type != SIM_PREDICT_TAGGED) {
        bool right = !branch->seen || predictor->type == SIM_PREDICT_PERFECT;
        *branch = (struct predictor_branch){next, {.target = (uint16_t)next, .confidence = 1}, .seen = true};
        return right;
    }
    bool surprised = branch->expected != PREDICTOR_NOTHING;
    branch->streak = branch->usual.target == (uint16_t)next ? branch->streak + 1 : 0;
    branch->expected = branch->streak >= SETTLED_STREAK ? next : PREDICTOR_NOTHING;
    return learn_tagged(predictor, &branch->usual, address, (uint16_t)next) && !surprised;
}
