/* The program's objects, from the records of gpu/object_records.h, and the heat map of their addresses. */
#pragma once

#include "gpu/interpret/stream.h"
#include "gpu/memory/call_sites.h"

/* An allocation, a variable, or all the allocations of one pool. */
struct object {
    const struct call_site *site; /* NULL for a variable and for a stream-ordered pool */
    char *name;                   /* only of those */
    enum object_kind kind;
    bool is_pool;
    bool exported; /* other processes may have used it */
    bool shared;   /* by contexts, whose counts cannot be joined, so the counts below are the largest of theirs */
    uint32_t pid;  /* 0 if the run has one process */
    uint32_t device;
    uint64_t address, bytes;
    uint64_t touched, read, written;
    uint64_t copied[OBJECT_DIRECTIONS];
    GHashTable *kernels[OBJECT_DIRECTIONS]; /* sets of struct gpu_kernel, or NULL */
};

struct object_list;

struct object_list *object_list_new(void);
void object_list_free(struct object_list *list);

/* False for a record that is damaged, or of another type. */
bool object_list_read(struct object_list *list, struct gpu_stream *stream, const struct record *record);

/* Call for each launch that becomes a sample of the run's series. */
void object_list_add_launch(struct object_list *list, const struct gpu_stream *stream, uint32_t context);
void object_list_end_stream(struct object_list *list);

/* Call last, as any gap in the run leaves it open whether untouched bytes were never touched. */
void object_list_store(struct object_list *list, struct run *run);

/* Adds the items and findings of an array of objects. `saw_all` tells that no access was left out. */
void objects_store(struct run *run, const GPtrArray *objects, bool saw_all);
