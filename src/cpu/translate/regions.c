/* The kernel is asked about a mapping when code first runs in it, so only changes to known ones need watching. */
#include "cpu/translate/regions.h"

#include <fcntl.h>

#include "cpu/translate/probes.h"

enum { HEX = 16, DECIMAL = 10, LINE_BYTES = 2 * PATH_BYTES, MAX_MODULES = 1 << 16 };

struct mapping {
    uint64_t start, end, offset, inode;
    bool writable, executable, shared;
    const char *path;
};

static struct region *regions; /* sorted, and never overlapping */
static size_t region_count, region_capacity;
static struct module *modules[MAX_MODULES];
static uint32_t module_count;

uint32_t regions_module_count(void)
{
    return __atomic_load_n(&module_count, __ATOMIC_ACQUIRE);
}

const struct module *regions_module(uint32_t id)
{
    return modules[id];
}

static struct module *find_module(const struct mapping *mapping)
{
    uint64_t origin = *mapping->path ? mapping->start - mapping->offset : 0;
    for (struct module **known = modules; known < modules + module_count; known++)
        if ((*known)->origin == origin && (*known)->inode == mapping->inode &&
            strcmp((*known)->path, mapping->path) == 0)
            return *known;
    if (module_count == MAX_MODULES)
        engine_fail("the program ran code from more than 65,536 mappings of files", NULL);

    size_t size = strlen(mapping->path) + 1;
    struct module *module = malloc(sizeof *module + size);
    *module = (struct module){.id = module_count, .origin = origin, .inode = mapping->inode};
    memcpy(module->path, mapping->path, size);
    probes_module(module);
    modules[module_count] = module;
    __atomic_store_n(&module_count, module_count + 1, __ATOMIC_RELEASE);
    return module;
}

/* "start-end rwxp offset major:minor inode   path" */
static struct mapping parse_mapping(const char *line)
{
    struct mapping mapping;
    mapping.start = text_parse_number(&line, HEX);
    line++;
    mapping.end = text_parse_number(&line, HEX);
    mapping.writable = line[2] == 'w';
    mapping.executable = line[3] == 'x';
    mapping.shared = line[4] == 's';
    line += strlen(" rwxp ");
    mapping.offset = text_parse_number(&line, HEX);
    for (line++; *line && *line++ != ' ';)
        continue;
    mapping.inode = text_parse_number(&line, DECIMAL);
    while (*line == ' ')
        line++;
    mapping.path = line;
    return mapping;
}

/* Finds the first mapping that ends after `address`. Its path lasts until the next call. */
static bool scan_mappings(long fd, uint64_t address, struct mapping *mapping)
{
    static char buffer[LINE_BYTES];
    size_t kept = 0;
    long size;
    while ((size = SYS(SYS_read, fd, buffer + kept, sizeof buffer - kept)) > 0 || size == -EINTR) {
        char *line = buffer, *end = buffer + kept + (size > 0 ? size : 0);
        for (char *c = buffer + kept; c < end; c++) {
            if (*c != '\n')
                continue;
            *c = '\0';
            *mapping = parse_mapping(line);
            if (mapping->end > address)
                return true;
            line = c + 1;
        }
        kept = (size_t)(end - line);
        memmove(buffer, line, kept);
    }
    return false;
}

static bool ask_kernel(uint64_t address, struct mapping *mapping)
{
    /* The process's own file is empty once its first thread has ended. */
    long fd = SYS(SYS_open, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (sys_failed(fd))
        fd = SYS(SYS_open, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (!sys_failed(fd)) {
        bool found = scan_mappings(fd, address, mapping) && mapping->start <= address;
        SYS(SYS_close, fd);
        return found;
    }
    /* With no /proc or no free descriptor, whatever can be read is taken for code that may change. */
    uint64_t page = ALIGN_DOWN(address, PAGE_BYTES);
    *mapping = (struct mapping){.start = page, .end = page + PAGE_BYTES, .writable = true, .executable = true};
    mapping->path = "";
    char byte;
    return guest_read(&byte, address, 1);
}

static size_t first_ending_after(uint64_t address)
{
    size_t low = 0, high = region_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (regions[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert_region(size_t index, struct region region)
{
    if (region_count == region_capacity) {
        region_capacity = 2 * region_capacity + 16;
        /* NOLINTNEXTLINE(bugprone-suspicious-realloc-usage): the translator's own never returns NULL */
        regions = realloc(regions, region_capacity * sizeof *regions);
    }
    for (size_t i = region_count++; i > index; i--)
        regions[i] = regions[i - 1];
    regions[index] = region;
}

const struct region *regions_find(uint64_t address, bool *mapped)
{
    size_t index = first_ending_after(address);
    if (index < region_count && regions[index].start <= address)
        return &regions[index];

    struct mapping mapping;
    *mapped = ask_kernel(address, &mapping);
    if (!*mapped || !mapping.executable)
        return NULL;
    struct region region = {mapping.start, mapping.end, mapping.writable || mapping.shared, find_module(&mapping)};
    if (index > 0 && region.start < regions[index - 1].end)
        region.start = regions[index - 1].end;
    if (index < region_count && region.end > regions[index].start)
        region.end = regions[index].start;
    insert_region(index, region);
    return &regions[index];
}

void regions_forget(uint64_t start, uint64_t end, void (*changed)(uint64_t start, uint64_t end))
{
    size_t index = first_ending_after(start);
    while (index < region_count && regions[index].start < end) {
        struct region before = regions[index], after = before;
        changed(before.start > start ? before.start : start, after.end < end ? after.end : end);
        memmove(&regions[index], &regions[index + 1], (--region_count - index) * sizeof *regions);
        before.end = start;
        after.start = end;
        if (before.start < before.end)
            insert_region(index++, before);
        if (after.start < after.end)
            insert_region(index++, after);
    }
}
