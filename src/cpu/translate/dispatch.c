/* Decides what runs next whenever translated code cannot go on by itself. */
#include "cpu/translate/cache.h"
#include "cpu/translate/probes.h"
#include "cpu/translate/syscalls.h"
#include "cpu/translate/translate.h"

uint64_t dispatch(struct thread *thread);

[[noreturn]] static void refuse(const struct stream_block *block)
{
    char buffer[64];
    struct text where = TEXT_IN(buffer);
    text_add(&where, "at 0x");
    text_add_number(&where, block->address + block->bytes - block->instructions[block->instruction_count - 1].length,
                    16);
    engine_fail("the program uses the GS segment, a far branch or a 32-bit system call, which cannot be followed",
                buffer);
}

/* Finds the thread's next block, and links the exit that it came by so that it need not come here again. */
static uint64_t find_code(struct thread *thread, uint32_t from, unsigned kind)
{
    bool direct = kind == EXIT_NEXT || kind == EXIT_TAKEN;
    uint32_t id = direct || kind == EXIT_INDIRECT ? NO_BLOCK : cache_find(thread->pc, thread->variant);
    if (id != NO_BLOCK && !cache.blocks[id].retired)
        return cache_entry(id);

    lock_take(&cache.lock);
    id = translate_find(thread, kind == EXIT_INDIRECT);
    if (id != NO_BLOCK && direct)
        cache_link(from, kind - EXIT_NEXT, id);
    else if (id != NO_BLOCK && kind == EXIT_INDIRECT)
        cache_link_indirect(id);
    lock_release(&cache.lock);
    return cache_entry(id);
}

/* The result is not used if a signal is pending. */
uint64_t dispatch(struct thread *thread)
{
    unsigned kind = thread->exit & ((1U << EXIT_KIND_BITS) - 1);
    uint32_t from = thread->exit >> EXIT_KIND_BITS;
    const struct stream_block *block = &cache.descriptions[from];
    switch (kind) {
    case EXIT_LOOKUP:
    case EXIT_INDIRECT:
        break;
    case EXIT_NEXT:
        thread->pc = block->address + block->bytes;
        break;
    case EXIT_TAKEN:
        thread->pc = cache.blocks[from].target;
        break;
    case EXIT_SYSCALL:
        thread->pc = block->address + block->bytes;
        syscalls_run(thread, block->instructions[block->instruction_count - 1].length);
        break;
    case EXIT_STALE:
        thread->pc = block->address;
        lock_take(&cache.lock);
        cache_forget(from);
        lock_release(&cache.lock);
        break;
    case EXIT_UNSUPPORTED:
        refuse(block);
    default: {
        uint64_t code = probes_exit(thread, from, kind);
        if (code)
            return code;
    }
    }
    return find_code(thread, from, kind);
}
