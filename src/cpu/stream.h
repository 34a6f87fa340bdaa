/*
 * The CPU access stream, live or saved, and the interface of the code that consumes it.
 *
 * Each thread makes a sequence of 64-bit words. A word with a zero top byte is a block id: the block ran once, from
 * its first instruction to its last, and one address follows for each entry of its `accesses`. Everything else about
 * the block is static. A block that a signal cuts short appears as a shorter block with an id of its own, so there
 * are no partial records. A conditional branch was taken unless the thread's next block starts where this one ends.
 * Any other word opens an event.
 *
 * A live consumer runs inside the profiled program, on the thread that made the words. It may use any instruction set,
 * atomics and floating point, but of the C library only malloc, calloc, realloc, aligned_alloc, free, memcpy, memmove,
 * memset, memcmp, strlen and strcmp; it has no thread-local variables and 256 KiB of stack. Allocation never returns
 * NULL there. cpu/lock.h has a mutex and futex waits that work on both sides.
 */
#ifndef MEMLENS_CPU_STREAM_H
#define MEMLENS_CPU_STREAM_H

#include <stddef.h>
#include <stdint.h>

enum {
    STREAM_MAX_BLOCKS = 1 << 23,
    STREAM_MAX_INSTRUCTIONS = 64, /* in one block */
    STREAM_MAX_ACCESSES = 128,    /* in one block */
};

/* A read-modify-write has both STREAM_READ and STREAM_WRITE, and one address. */
enum stream_kind { STREAM_READ = 1, STREAM_WRITE = 2, STREAM_ATOMIC = 4 };

struct stream_access {
    uint16_t size;
    uint8_t kind;        /* enum stream_kind bits */
    uint8_t instruction; /* index in the block */
};

/* What an instruction does besides its accesses, coarse enough for a core model. */
enum stream_operation {
    STREAM_OP_NOP,  /* prefetches too */
    STREAM_OP_MOVE, /* a plain load, store, push, pop or register copy */
    STREAM_OP_INTEGER,
    STREAM_OP_MULTIPLY,
    STREAM_OP_DIVIDE,
    STREAM_OP_VECTOR, /* integer, logic and shuffles in vector registers */
    STREAM_OP_FLOAT_ADD,
    STREAM_OP_FLOAT_MULTIPLY, /* fused multiply-add too */
    STREAM_OP_FLOAT_DIVIDE,   /* square roots too */
    STREAM_OP_BRANCH,         /* conditional */
    STREAM_OP_JUMP,
    STREAM_OP_JUMP_INDIRECT,
    STREAM_OP_CALL,
    STREAM_OP_CALL_INDIRECT,
    STREAM_OP_RETURN,
    STREAM_OP_STRING,
    STREAM_OP_FENCE, /* fences and serialising instructions */
    STREAM_OP_PAUSE,
    STREAM_OP_SYSCALL,
    STREAM_OP_COUNT
};

enum stream_instruction_flag {
    /* Repeated string instruction, gather, scatter, masked access or tile: last in its block, and followed by runs. */
    STREAM_VARIABLE = 1,
    /* It touches memory in a way that the probes do not follow. */
    STREAM_UNMEASURED = 2,
};

struct stream_instruction {
    uint8_t length;
    uint8_t operation; /* enum stream_operation */
    uint8_t access_count;
    uint8_t flags; /* enum stream_instruction_flag bits */
};

/* Bit numbers in register sets. General registers are 0 to 15, in encoding order (rax, rcx, rdx, rbx, rsp, ...). */
enum { STREAM_REG_VECTOR = 16, STREAM_REG_MASK = 48, STREAM_REG_FLAGS = 56, STREAM_REG_X87 = 57, STREAM_REG_COUNT };

/* The implicit stack pointer update of push, pop, call and ret is left out, as a core's stack engine hides it. */
struct stream_dependences {
    uint64_t reads; /* as data; empty for zeroing idioms such as `xor eax, eax` */
    uint64_t writes;
    uint64_t addresses; /* registers that its addresses are computed from */
};

struct stream_block {
    uint64_t address;
    const struct stream_instruction *instructions;
    const struct stream_dependences *dependences; /* one for each instruction */
    const struct stream_access *accesses;         /* in program order */
    uint32_t module;                              /* the mapping that holds the code */
    uint16_t bytes;
    uint8_t instruction_count;
    uint8_t access_count;
};

/* An event's first word is type << 56 | payload words << 48 | argument. Skip the types that you do not know. */
enum stream_event {
    /* Accesses of the preceding block's last instruction; the payload is a struct stream_run. */
    STREAM_EVENT_RUN = 1,
    /* The thread enters the kernel and may block. Argument: the call's number; payload: its first four arguments.
     * It is the last thing drained before the call. Futex calls are the program's synchronisation. */
    STREAM_EVENT_SYSCALL,
    /* It is back, and this is drained at once. Argument: the call's number; payload: the result. */
    STREAM_EVENT_SYSCALL_END,
    /* A heap block now exists. Payload: address, size, the block that the call returns to. Argument: whether the
     * thread is being measured. Only under --detail. */
    STREAM_EVENT_ALLOCATE,
    /* Payload: address. */
    STREAM_EVENT_FREE,
    /* Argument: the NVTX path (nvtx/hooks.h) that the thread is on from here. */
    STREAM_EVENT_PATH,
};

/* `count` elements of `size` bytes. Each element reads, then writes, as `kind` says; then both addresses move on. */
struct stream_run {
    uint64_t read_address;
    uint64_t write_address;
    uint64_t count;
    int16_t step;
    uint16_t size;
    uint16_t kind;      /* enum stream_kind bits */
    uint16_t continued; /* a further piece of the preceding access, after a hole in its mask */
};

enum { STREAM_TYPE_SHIFT = 56, STREAM_LENGTH_SHIFT = 48 };

static inline unsigned stream_event_type(uint64_t word) /* 0 for a block id */
{
    return (unsigned)(word >> STREAM_TYPE_SHIFT);
}

static inline unsigned stream_event_words(uint64_t word)
{
    return (uint8_t)(word >> STREAM_LENGTH_SHIFT);
}

static inline uint64_t stream_event_argument(uint64_t word)
{
    return word & ((UINT64_C(1) << STREAM_LENGTH_SHIFT) - 1);
}

/* One address space. It outlives the consumer's state, and so does all that it points to. */
struct stream_process {
    const struct stream_block *blocks; /* by id; never moves, and an entry is final before its id appears */
    const void *settings;              /* the bytes that the command gave for this consumer */
    size_t settings_size;
    uint32_t pid;
    bool replayed;        /* from a saved trace: one thread makes all calls, so waiting for another is in vain */
    _Atomic bool halting; /* a thread is stopping the others, to end the process: likewise */
    /* Adds to a log that the command can read back in order. The consumer keeps calls from overlapping. */
    void (*append)(const struct stream_process *process, const void *data, size_t size);
};

/* Calls `on_block` with each block and its addresses, and `on_event` with each event's first word and its payload. */
static inline __attribute__((always_inline)) void
stream_walk(const struct stream_block *blocks, const uint64_t *words, size_t count, void *context,
            void (*on_block)(void *context, const struct stream_block *block, const uint64_t *addresses),
            void (*on_event)(void *context, uint64_t word, const uint64_t *payload))
{
    for (const uint64_t *end = words + count; words < end;) {
        uint64_t word = *words++;
        if (__builtin_expect(stream_event_type(word), 0)) {
            on_event(context, word, words);
            words += stream_event_words(word);
        } else {
            on_block(context, &blocks[word], words);
            words += blocks[word].access_count;
        }
    }
}

/* The same for a consumer that needs only the accesses, and faster. */
static inline __attribute__((always_inline)) void
stream_walk_accesses(const struct stream_block *blocks, const uint64_t *words, size_t count, void *context,
                     void (*on_access)(void *context, struct stream_access access, uint64_t address),
                     void (*on_event)(void *context, uint64_t word, const uint64_t *payload))
{
    for (const uint64_t *end = words + count; words < end;) {
        uint64_t word = *words++;
        if (__builtin_expect(stream_event_type(word), 0)) {
            on_event(context, word, words);
            words += stream_event_words(word);
            continue;
        }
        const struct stream_access *access = blocks[word].accesses;
        for (unsigned left = blocks[word].access_count; left; left--) {
            on_access(context, *access++, *words++);
            /* Adding the count instead, as the compiler would, makes each block wait for the table entry before. */
            __asm__("" : "+r"(words));
        }
    }
}

struct stream_output {
    void (*write)(struct stream_output *output, const void *data, size_t size);
};

struct stream_consumer {
    const char *name;
    /* Called for each address space: at the start, after exec, and in a forked child, which starts afresh. */
    void *(*start)(const struct stream_process *process);
    /* Called by the creating thread, whose words are drained by then. `parent` is its state, or NULL for the first
     * thread. `index` counts this address space's threads from 0. Returns the new thread's state. */
    void *(*thread_start)(void *state, uint32_t index, void *parent);
    /* Takes whole records. Threads call it in parallel, each with its own state. It may wait for other threads, but
     * not for one that is in a system call or has ended, and it should give up after a while. */
    void (*drain)(void *thread, const uint64_t *words, size_t count);
    /* Not called for threads that are still there when the process ends. */
    void (*thread_end)(void *thread);
    /* Writes all results so far, which replace those saved before: about once a second, and with `last` set when the
     * address space is about to end. Other threads may be draining. If an exec fails, the stream goes on after it. */
    void (*save)(void *state, struct stream_output *output, bool last);
    /* Optional. Frees the state, and that of threads that have not ended, after a replay. */
    void (*release)(void *state);
};

#endif
