/*
 * The allocator's functions are found by name in each module's symbols, and a block that starts one exits to here. So
 * does the block that such a call returns to, from the first call on. Only the outermost call counts: operator new
 * calls malloc, and the site is the caller of new.
 */
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "cpu/probes/heap.h"
#include "cpu/probes/streaming.h"

enum { NONE = -1 };

/* Arguments are given by their place. */
static const struct function {
    const char *name;
    bool is_prefix;
    int8_t frees, size, count, result;
} functions[] = {
    {"malloc", false, NONE, 0, NONE, NONE},        {"calloc", false, NONE, 1, 0, NONE},
    {"realloc", false, 0, 1, NONE, NONE},          {"reallocarray", false, 0, 2, 1, NONE},
    {"free", false, 0, NONE, NONE, NONE},          {"posix_memalign", false, NONE, 2, NONE, 0},
    {"aligned_alloc", false, NONE, 1, NONE, NONE}, {"memalign", false, NONE, 1, NONE, NONE},
    {"valloc", false, NONE, 0, NONE, NONE},        {"_Znwm", true, NONE, 0, NONE, NONE},
    {"_Znam", true, NONE, 0, NONE, NONE},          {"_ZdlPv", true, 0, NONE, NONE, NONE},
    {"_ZdaPv", true, 0, NONE, NONE, NONE},
};

struct hook {
    const struct function *function; /* NULL where a call returns to */
    uint32_t module;
};

static struct sparse hooks = {.leaf_bytes = sizeof(struct hook)}; /* by address, under the cache's lock */

static const struct function *function_named(const char *name)
{
    for (const struct function *function = functions; function < functions + COUNT_OF(functions); function++) {
        const char *rest = text_after(name, function->name);
        /* Placement forms, which take a pointer more, allocate and free nothing. */
        if (rest && (!*rest || (function->is_prefix && (text_after(rest, "St") || text_after(rest, "RKSt") ||
                                                        (function->frees != NONE && *rest == 'm')))))
            return function;
    }
    return NULL;
}

struct file {
    const char *bytes;
    uint64_t size;
};

static const void *part_of(const struct file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset ? file->bytes + offset : NULL;
}

static void hook_symbols(const struct module *module, const struct file *file, const Elf64_Shdr *sections,
                         unsigned count, const Elf64_Shdr *table)
{
    const Elf64_Shdr *strings = &sections[table->sh_link % count];
    const Elf64_Sym *symbols = part_of(file, table->sh_offset, table->sh_size);
    const char *names = part_of(file, strings->sh_offset, strings->sh_size);
    if (!symbols || !names || !strings->sh_size || names[strings->sh_size - 1])
        return;
    for (const Elf64_Sym *symbol = symbols; symbol < symbols + table->sh_size / sizeof *symbol; symbol++) {
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= count ||
            symbol->st_name >= strings->sh_size)
            continue;
        const struct function *function = function_named(names + symbol->st_name);
        const Elf64_Shdr *code = &sections[symbol->st_shndx];
        if (function)
            *(struct hook *)sparse_leaf(&hooks, module->origin + symbol->st_value - code->sh_addr + code->sh_offset) =
                (struct hook){function, module->id};
    }
}

void heap_find_functions(const struct module *module)
{
    long fd = *module->path == '/' ? SYS(SYS_open, module->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -ENOENT;
    if (sys_failed(fd))
        return;
    long size = SYS(SYS_lseek, fd, 0, SEEK_END), start = SYS(SYS_mmap, 0, size, PROT_READ, MAP_PRIVATE, fd, 0);
    SYS(SYS_close, fd);
    if (sys_failed(start))
        return;
    struct file file = {(const char *)start, (uint64_t)size};
    const Elf64_Ehdr *header = part_of(&file, 0, sizeof *header);
    const Elf64_Shdr *sections = header && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0
                                     ? part_of(&file, header->e_shoff, header->e_shnum * sizeof *sections)
                                     : NULL;
    for (unsigned i = 0; sections && i < header->e_shnum; i++)
        if (sections[i].sh_type == SHT_SYMTAB || sections[i].sh_type == SHT_DYNSYM)
            hook_symbols(module, &file, sections, header->e_shnum, &sections[i]);
    SYS(SYS_munmap, start, size);
}

bool heap_hooks(uint64_t address)
{
    return sparse_find(&hooks, address) != NULL;
}

static void hook_return(uint64_t address)
{
    /* What this thread has hooked lately, to spare it the lock. */
    uint64_t *recent = &probe_of(thread_current())->heap_call.hooked[address % HOOKED_RETURNS];
    if (*recent == address)
        return;
    lock_take(&cache.lock);
    if (!heap_hooks(address)) {
        sparse_leaf(&hooks, address);
        cache_discard(address);
    }
    lock_release(&cache.lock);
    *recent = address;
}

unsigned heap_function_at(const struct stream_block *block)
{
    const struct hook *hook = sparse_find(&hooks, block->address);
    return hook && hook->function && hook->module == block->module ? (unsigned)(hook->function - functions) + 1 : 0;
}

static void enter_function(struct thread *thread, const struct function *function)
{
    const uint64_t *registers = thread->registers;
    const uint64_t arguments[] = {registers[RDI], registers[RSI], registers[RDX]};
    struct heap_call *call = &probe_of(thread)->heap_call;
    uint64_t return_address;
    /* An exception may have left the outer call, and then its return address is gone from the stack. */
    if (registers[RSP] <= call->stack && guest_read(&return_address, call->stack, sizeof return_address) &&
        return_address == call->return_address)
        return;

    call->stack = 0;
    if (function->frees != NONE && arguments[function->frees])
        streaming_event(thread, STREAM_EVENT_FREE, 0, &arguments[function->frees], 1);
    if (function->size == NONE || !guest_read(&call->return_address, registers[RSP], sizeof call->return_address))
        return;
    call->stack = registers[RSP];
    call->size = arguments[function->size] * (function->count == NONE ? 1 : arguments[function->count]);
    call->result = function->result == NONE ? 0 : arguments[function->result];
    hook_return(call->return_address);
}

static void leave_function(struct thread *thread, uint32_t block)
{
    struct heap_call *call = &probe_of(thread)->heap_call;
    uint64_t payload[] = {thread->registers[RAX], call->size, block};
    call->stack = 0;
    if (call->result && ((uint32_t)payload[0] != 0 || !guest_read(&payload[0], call->result, sizeof payload[0])))
        return;
    if (payload[0])
        streaming_event(thread, STREAM_EVENT_ALLOCATE, thread->variant & PROBE_COUNT, payload, COUNT_OF(payload));
}

void heap_hook(struct thread *thread, uint32_t block)
{
    const struct heap_call *call = &probe_of(thread)->heap_call;
    if (thread->pc == call->return_address && thread->registers[RSP] == call->stack + sizeof(uint64_t))
        leave_function(thread, block);
    else if (measure.extras[block].function)
        enter_function(thread, &functions[measure.extras[block].function - 1]);
    /* Other threads must see the heap change before they can touch the object. */
    if (measure.threaded)
        streaming_drain(thread);
}
