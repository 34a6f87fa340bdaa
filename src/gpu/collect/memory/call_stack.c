#include "gpu/collect/memory/call_stack.h"

#include <execinfo.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "cpu/records.h"
#include "gpu/collect/collector.h"
#include "gpu/object_records.h"

/* The collector, CUPTI, the driver and the runtime take about 20 of them. */
enum { MAX_FRAMES = 48 };

/* A binary by the loader's name for it, or a stack by its return addresses. */
struct numbered {
    uint32_t number;
    UT_hash_handle hh;
    char key[];
};

struct walk {
    void *addresses[MAX_FRAMES];
    struct object_frame frames[MAX_FRAMES];
    size_t count;
};

static struct numbered *binaries, *stacks;

/* Numbers start at 1. Sets `*is_new` only if the key was added. */
static uint32_t number_of(struct numbered **table, const void *key, size_t bytes, bool *is_new)
{
    struct numbered *entry;
    HASH_FIND(hh, *table, key, bytes, entry);
    *is_new = !entry && (entry = gpu_allocate(1, sizeof *entry + bytes));
    if (*is_new) {
        entry->number = HASH_COUNT(*table) + 1;
        memcpy(entry->key, key, bytes);
        HASH_ADD(hh, *table, key, bytes, entry);
    }
    return entry ? entry->number : 0;
}

static uint32_t record_binary(const char *name)
{
    bool is_new;
    struct object_binary_record record = {number_of(&binaries, name, strlen(name) + 1, &is_new)};
    if (is_new) {
        struct stat file;
        char *path = realpath(*name ? name : "/proc/self/exe", NULL);
        record.stamp = path && stat(path, &file) == 0 ? cpu_file_stamp(&file) : 0;
        gpu_record_text(OBJECT_RECORD_BINARY, &record, sizeof record, path ? path : name);
        free(path);
    }
    return record.binary;
}

static int place_frames(struct dl_phdr_info *binary, size_t unused, void *data)
{
    (void)unused;
    struct walk *walk = data;
    for (const Elf64_Phdr *segment = binary->dlpi_phdr; segment < binary->dlpi_phdr + binary->dlpi_phnum; segment++) {
        for (size_t i = 0; segment->p_type == PT_LOAD && i < walk->count; i++) {
            /* The byte before a return address is the call's. */
            uint64_t offset = (uintptr_t)walk->addresses[i] - 1 - binary->dlpi_addr - segment->p_vaddr;
            if (offset < segment->p_filesz)
                walk->frames[i] = (struct object_frame){record_binary(binary->dlpi_name), 0, segment->p_offset + offset,
                                                        segment->p_vaddr + offset};
        }
    }
    return 0;
}

uint32_t call_stack_record(void)
{
    struct walk walk = {0};
    bool is_new;
    walk.count = (size_t)backtrace(walk.addresses, MAX_FRAMES);
    struct object_stack_record record = {number_of(&stacks, walk.addresses, walk.count * sizeof(void *), &is_new)};
    if (is_new) {
        dl_iterate_phdr(place_frames, &walk);
        gpu_record(OBJECT_RECORD_STACK, &record, sizeof record, walk.frames, walk.count * sizeof *walk.frames);
    }
    return record.stack;
}
