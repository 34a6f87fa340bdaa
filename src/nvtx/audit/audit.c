/*
 * The open ranges are spread over shards by event number, so threads at work on different events share no lock and no
 * cache line. A shard has room for the few ranges that one event has open at a time, which then cost no allocation and
 * no hashing. Any beyond those, and any with a long label, go to the shard's tree.
 */
#include <memlens/audit.h>

#include <inttypes.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sched.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHARDS = 256, SHARD_RANGES = 4, LABEL_BYTES = 96, CACHE_LINE_BYTES = 64, MESSAGE_BYTES = 512, TEXT_HASH = 31 };

static const uint32_t palette[] = {0xff4e79a7, 0xfff28e2b, 0xff59a14f, 0xffe15759,
                                   0xffb07aa1, 0xff76b7b2, 0xffedc948, 0xff9c755f};

struct key {
    uint64_t number;
    size_t caller_length, event_length;
    bool has_number;
    const char *caller, *event;
};

struct range {
    nvtxRangeId_t id;
    struct key key;          /* its texts lie in the label */
    char label[LABEL_BYTES]; /* as long as it needs to be, for a range in a tree */
};

struct shard {
    alignas(CACHE_LINE_BYTES) pthread_spinlock_t lock;
    unsigned used; /* a bit for each of `ranges` */
    void *tree;    /* of the keys of further ranges */
    struct range ranges[SHARD_RANGES];
};

struct memlens_audit_state {
    struct shard shards[SHARDS];
    nvtxDomainHandle_t domain;
};

static const char *const explanations[] = {
    [MEMLENS_AUDIT_ALREADY_OPEN] = "the auditor is already open",
    [MEMLENS_AUDIT_NOT_OPEN] = "the auditor is not open",
    [MEMLENS_AUDIT_DUPLICATE_START] = "a range started again before it had ended",
    [MEMLENS_AUDIT_NO_START] = "a range ended that had not started",
    [MEMLENS_AUDIT_NO_MEMORY] = "out of memory",
};

static enum memlens_audit_status report(const struct memlens_auditor *auditor, enum memlens_audit_status status,
                                        const struct key *key)
{
    char message[MESSAGE_BYTES];
    if (key && key->has_number)
        snprintf(message, sizeof message, "%s: %s:%s, event %" PRIu64, explanations[status], key->caller, key->event,
                 key->number);
    else if (key)
        snprintf(message, sizeof message, "%s: %s:%s", explanations[status], key->caller, key->event);
    else
        snprintf(message, sizeof message, "%s", explanations[status]);
    if (auditor->report)
        auditor->report(auditor->report_data, status, message);
    else
        fprintf(stderr, "memlens audit: %s\n", message);
    return status;
}

#define ORDER(a, b) ((a) < (b) ? -1 : 1)

static int compare_keys(const void *left, const void *right)
{
    const struct key *a = left, *b = right;
    if (a->number != b->number)
        return ORDER(a->number, b->number);
    if (a->has_number != b->has_number)
        return ORDER(a->has_number, b->has_number);
    if (a->caller_length != b->caller_length)
        return ORDER(a->caller_length, b->caller_length);
    if (a->event_length != b->event_length)
        return ORDER(a->event_length, b->event_length);
    int order = memcmp(a->caller, b->caller, a->caller_length);
    return order ? order : memcmp(a->event, b->event, a->event_length);
}

static struct range *range_of(const struct key *key)
{
    return (struct range *)((char *)key - offsetof(struct range, key));
}

static struct shard *shard_of(struct memlens_audit_state *state, const struct key *key)
{
    uint64_t hash = key->number;
    for (size_t i = 0; !key->has_number && i < key->caller_length; i++)
        hash = hash * TEXT_HASH + (unsigned char)key->caller[i];
    /* Folding keeps apart numbers that differ only in their high bits, as in run << 32 | event. */
    hash ^= hash >> 32;
    hash ^= hash >> 16;
    return &state->shards[(hash ^ hash >> 8) % SHARDS];
}

/* Half the atomic operations of a mutex. Yielding lets a holder that was preempted run. */
static void shard_lock(struct shard *shard)
{
    while (pthread_spin_trylock(&shard->lock) != 0)
        sched_yield();
}

static struct range *shard_find(struct shard *shard, const struct key *key)
{
    for (unsigned left = shard->used; left; left &= left - 1)
        if (compare_keys(&shard->ranges[__builtin_ctz(left)].key, key) == 0)
            return &shard->ranges[__builtin_ctz(left)];
    struct key **found = shard->tree ? tfind(key, &shard->tree, compare_keys) : NULL;
    return found ? range_of(*found) : NULL;
}

static void range_fill(struct range *range, const struct key *key)
{
    char *label = (char *)range + offsetof(struct range, label);
    char *separator = mempcpy(label, key->caller, key->caller_length);
    *separator = ':';
    memcpy(separator + 1, key->event, key->event_length + 1);
    range->key = *key;
    range->key.caller = label;
    range->key.event = separator + 1;
}

static struct range *shard_add(struct shard *shard, const struct key *key)
{
    size_t label_bytes = key->caller_length + key->event_length + sizeof ":";
    int place = __builtin_ctz(~shard->used);
    if (place < SHARD_RANGES && label_bytes <= LABEL_BYTES) {
        shard->used |= 1U << place;
        range_fill(&shard->ranges[place], key);
        return &shard->ranges[place];
    }
    struct range *range = malloc(sizeof *range + label_bytes);
    if (!range)
        return NULL;
    range_fill(range, key);
    if (tsearch(&range->key, &shard->tree, compare_keys))
        return range;
    free(range);
    return NULL;
}

static void shard_remove(struct shard *shard, struct range *range)
{
    for (unsigned place = 0; place < SHARD_RANGES; place++) {
        if (range == &shard->ranges[place]) {
            shard->used &= ~(1U << place);
            return;
        }
    }
    tdelete(&range->key, &shard->tree, compare_keys);
    free(range);
}

/* NULL if the shard is empty. The first field of a tree's node is its key. */
static struct range *shard_any(struct shard *shard)
{
    if (shard->used)
        return &shard->ranges[__builtin_ctz(shard->used)];
    return shard->tree ? range_of(*(struct key **)shard->tree) : NULL;
}

static nvtxEventAttributes_t attributes_for(const char *text, const struct memlens_audit_context *context)
{
    nvtxEventAttributes_t attributes = {
        .version = NVTX_VERSION,
        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        .messageType = NVTX_MESSAGE_TYPE_ASCII,
        .message.ascii = text,
    };
    if (context) {
        attributes.category = context->slot + 1;
        attributes.colorType = NVTX_COLOR_ARGB;
        attributes.color = palette[context->event_number % (sizeof palette / sizeof *palette)];
        attributes.payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64;
        attributes.payload.ullValue = context->event_number;
    }
    return attributes;
}

static enum memlens_audit_status start_range(struct memlens_audit_state *state, const struct key *key,
                                             const struct memlens_audit_context *context)
{
    struct shard *shard = shard_of(state, key);
    shard_lock(shard);
    bool duplicate = shard_find(shard, key) != NULL;
    struct range *range = duplicate ? NULL : shard_add(shard, key);
    if (range) {
        nvtxEventAttributes_t attributes = attributes_for(range->key.caller, context);
        range->id = nvtxDomainRangeStartEx(state->domain, &attributes);
    }
    pthread_spin_unlock(&shard->lock);
    if (duplicate)
        return MEMLENS_AUDIT_DUPLICATE_START;
    return range ? MEMLENS_AUDIT_OK : MEMLENS_AUDIT_NO_MEMORY;
}

static enum memlens_audit_status end_range(struct memlens_audit_state *state, const struct key *key)
{
    struct shard *shard = shard_of(state, key);
    shard_lock(shard);
    struct range *range = shard_find(shard, key);
    bool found = range != NULL;
    if (found) {
        nvtxDomainRangeEnd(state->domain, range->id);
        shard_remove(shard, range);
    }
    pthread_spin_unlock(&shard->lock);
    return found ? MEMLENS_AUDIT_OK : MEMLENS_AUDIT_NO_START;
}

static struct memlens_audit_state *state_of(const struct memlens_auditor *auditor)
{
    return __atomic_load_n(&auditor->state, __ATOMIC_ACQUIRE);
}

static enum memlens_audit_status audit(struct memlens_auditor *auditor, bool before, const char *event,
                                       const char *caller, const struct memlens_audit_context *context)
{
    struct key key = {
        .number = context ? context->event_number : 0,
        .has_number = context != NULL,
        .caller = caller ? caller : "",
        .event = event ? event : "",
    };
    bool suspension = strcmp(key.event, MEMLENS_AUDIT_SUSPENSION) == 0;
    if (suspension)
        key.event = MEMLENS_AUDIT_EXECUTE;
    key.caller_length = strlen(key.caller);
    key.event_length = strlen(key.event);

    struct memlens_audit_state *state = state_of(auditor);
    enum memlens_audit_status status = MEMLENS_AUDIT_NOT_OPEN;
    if (state)
        status = before != suspension ? start_range(state, &key, context) : end_range(state, &key);
    return status == MEMLENS_AUDIT_OK ? status : report(auditor, status, &key);
}

enum memlens_audit_status memlens_audit_before(struct memlens_auditor *auditor, const char *event, const char *caller,
                                               const struct memlens_audit_context *context)
{
    return audit(auditor, true, event, caller, context);
}

enum memlens_audit_status memlens_audit_after(struct memlens_auditor *auditor, const char *event, const char *caller,
                                              const struct memlens_audit_context *context)
{
    return audit(auditor, false, event, caller, context);
}

enum memlens_audit_status memlens_audit_incident(struct memlens_auditor *auditor, const char *type,
                                                 const struct memlens_audit_context *context)
{
    const struct memlens_audit_state *state = state_of(auditor);
    if (!state)
        return report(auditor, MEMLENS_AUDIT_NOT_OPEN, NULL);
    nvtxEventAttributes_t attributes = attributes_for(type ? type : "", context);
    nvtxDomainMarkEx(state->domain, &attributes);
    return MEMLENS_AUDIT_OK;
}

static struct memlens_audit_state *state_new(const char *domain, uint32_t slots)
{
    struct memlens_audit_state *state = aligned_alloc(CACHE_LINE_BYTES, sizeof *state);
    if (!state)
        return NULL;
    memset(state, 0, sizeof *state);
    for (size_t i = 0; i < SHARDS; i++)
        pthread_spin_init(&state->shards[i].lock, PTHREAD_PROCESS_PRIVATE);
    state->domain = nvtxDomainCreateA(domain);
    for (uint32_t slot = 0; slot < slots; slot++) {
        char name[sizeof "Slot 4294967295"];
        snprintf(name, sizeof name, "Slot %" PRIu32, slot);
        nvtxDomainNameCategoryA(state->domain, slot + 1, name);
    }
    return state;
}

/* Of two threads that open an auditor at once, one must find it open. */
static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;

enum memlens_audit_status memlens_audit_open(struct memlens_auditor *auditor, const char *domain, uint32_t slots)
{
    enum memlens_audit_status status = MEMLENS_AUDIT_ALREADY_OPEN;
    pthread_mutex_lock(&open_lock);
    if (!state_of(auditor)) {
        struct memlens_audit_state *state = state_new(domain ? domain : "", slots ? slots : 1);
        __atomic_store_n(&auditor->state, state, __ATOMIC_RELEASE);
        status = state ? MEMLENS_AUDIT_OK : MEMLENS_AUDIT_NO_MEMORY;
    }
    pthread_mutex_unlock(&open_lock);
    return status == MEMLENS_AUDIT_OK ? status : report(auditor, status, NULL);
}

enum memlens_audit_status memlens_audit_close(struct memlens_auditor *auditor)
{
    struct memlens_audit_state *state = __atomic_exchange_n(&auditor->state, NULL, __ATOMIC_ACQ_REL);
    if (!state)
        return report(auditor, MEMLENS_AUDIT_NOT_OPEN, NULL);
    for (struct shard *shard = state->shards; shard < state->shards + SHARDS; shard++) {
        for (struct range *range; (range = shard_any(shard)); shard_remove(shard, range))
            nvtxDomainRangeEnd(state->domain, range->id);
        pthread_spin_destroy(&shard->lock);
    }
    nvtxDomainDestroy(state->domain);
    free(state);
    return MEMLENS_AUDIT_OK;
}
