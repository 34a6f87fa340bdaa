/*
 * The translator is a static executable with no C library, which the kernel starts in place of the program, with the
 * program's arguments and environment. It maps the program and its dynamic linker, corrects the auxiliary vector, and
 * runs everything from the first instruction on in translation. So static programs need nothing special, and nothing in
 * the environment, such as LD_PRELOAD, affects the translator.
 *
 * `record` starts it as `memlens-translate RECORDS FILE ARGV...`, which does no more than the first exec.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "cpu/translate/cache.h"
#include "cpu/translate/loader.h"
#include "cpu/translate/probes.h"
#include "cpu/translate/signals.h"
#include "cpu/translate/syscalls.h"

enum { STATUS_FAILED = 125, STATUS_NOT_EXECUTABLE = 126, HAS_FS_INSTRUCTIONS = 2, INITIAL_FLAGS = 0x202, DECIMAL = 10 };

void engine_start(uint64_t *stack);

extern const char own_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const Elf64_Dyn own_dynamic[] __asm__("_DYNAMIC") __attribute__((visibility("hidden")));

static void complain(const char *reason, const char *detail)
{
    char buffer[2 * PATH_BYTES];
    struct text message = TEXT_IN(buffer);
    text_add(&message, "memlens: ");
    text_add(&message, reason);
    text_add(&message, detail ? ": " : "");
    text_add(&message, detail ? detail : "");
    text_add(&message, "\n");
    SYS(SYS_write, STDERR_FILENO, buffer, message.length);
}

[[noreturn]] void engine_fail(const char *reason, const char *detail)
{
    complain(reason, detail);
    probes_note(reason, detail);
    for (;;)
        SYS(SYS_exit_group, STATUS_FAILED);
}

/* Where the auxiliary vector keeps a value; a spare word if it has no such entry. */
static uint64_t *auxiliary(Elf64_auxv_t *vector, uint64_t type)
{
    while (vector->a_type != AT_NULL && vector->a_type != type)
        vector++;
    return &vector->a_un.a_val;
}

static bool is_text(const char *path)
{
    char head[81] = {0};
    long fd = SYS(SYS_open, path, O_RDONLY | O_CLOEXEC);
    return SYS(SYS_read, fd, head, sizeof head - 1) == (long)strlen(head);
}

[[noreturn]] static void launch(struct thread *thread, uint64_t count, char **arguments, char **environment)
{
    enum { RECORDS = 1, FILE = 2, ARGV = 3 };
    if (count <= ARGV)
        engine_fail("this program is a part of `memlens record`", NULL);
    exec_paths.records = arguments[RECORDS];
    if (!probes_open(exec_paths.records))
        engine_fail("the records folder cannot be used", exec_paths.records);
    thread->borrowed = true; /* nothing has been measured in this address space */
    const char *file = arguments[FILE];
    if (exec_run(thread, AT_FDCWD, (uint64_t)file, (uint64_t)(arguments + ARGV), (uint64_t)environment, 0) ==
        -ENOEXEC) {
        /* As in a shell, a text file with no #! line is a shell script. */
        arguments[ARGV] = arguments[FILE];
        arguments[FILE] = "/bin/sh";
        if (is_text(file))
            exec_run(thread, AT_FDCWD, (uint64_t)arguments[FILE], (uint64_t)(arguments + FILE), (uint64_t)environment,
                     0);
    }
    complain("the file, or the interpreter that it names, is not a program that this system can run", file);
    for (;;)
        SYS(SYS_exit_group, STATUS_NOT_EXECUTABLE);
}

/* Removes the handover from the end of the environment, and moves the auxiliary vector up behind what is left. */
static Elf64_auxv_t *hide_handover(char **handover, Elf64_auxv_t *vector)
{
    size_t size = (size_t)((char *)(auxiliary(vector, AT_NULL) + 1) - (char *)vector);
    *handover = NULL;
    return memmove(handover + 1, vector, size);
}

static void take_name(long fd, const char *name)
{
    char buffer[64];
    struct text link = TEXT_IN(buffer);
    text_add(&link, "/proc/self/fd/");
    text_add_number(&link, (uint64_t)fd, DECIMAL);
    if (sys_failed(SYS(SYS_readlink, buffer, exec_paths.program, sizeof exec_paths.program - 1)))
        text_add(&TEXT_IN(exec_paths.program), name);

    const char *last = name;
    for (const char *c = name; *c; c++)
        if (*c == '/')
            last = c + 1;
    SYS(SYS_prctl, PR_SET_NAME, last);
}

/* Returns the address of the first instruction. */
static uint64_t load_program(long fd, Elf64_auxv_t *vector)
{
    struct loaded_file program, linker = {0};
    char linker_path[PATH_BYTES];
    Elf64_Ehdr header;
    if (!loader_map((int)fd, &program) || SYS(SYS_pread64, fd, &header, sizeof header, 0) != sizeof header)
        engine_fail("the program could not be loaded", exec_paths.program);
    bool dynamic = loader_read_interpreter((int)fd, &header, linker_path);
    SYS(SYS_close, fd);
    if (dynamic && !loader_map_path(linker_path, &linker))
        engine_fail("the program's dynamic linker could not be loaded", linker_path);
    if (program.executable_stack)
        SYS(SYS_mprotect, ALIGN_DOWN(vector, PAGE_BYTES), PAGE_BYTES,
            PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN);

    *auxiliary(vector, AT_PHDR) = program.headers;
    *auxiliary(vector, AT_PHNUM) = program.header_count;
    *auxiliary(vector, AT_ENTRY) = program.entry;
    *auxiliary(vector, AT_BASE) = linker.bias;
    return dynamic ? linker.entry : program.entry;
}

/* A program may write over its environment, to change what `ps` shows. */
static const char *duplicate(const char *string)
{
    return memcpy(malloc(strlen(string) + 1), string, strlen(string) + 1);
}

void engine_start(uint64_t *stack)
{
    loader_relocate((uint64_t)own_start, own_dynamic, NULL);
    char **arguments = (char **)(stack + 1), **environment = arguments + stack[0] + 1, **end = environment;
    while (*end)
        end++;
    Elf64_auxv_t *vector = (Elf64_auxv_t *)(end + 1);
    exec_paths.engine = duplicate((const char *)*auxiliary(vector, AT_EXECFN));
    thread_init_fs(*auxiliary(vector, AT_HWCAP2) & HAS_FS_INSTRUCTIONS);
    struct thread *thread = thread_new();
    thread_adopt(thread);

    const char *file = end - environment >= HANDOVER_ENTRIES ? text_after(end[-1], HANDOVER_FILE) : NULL;
    if (!file)
        launch(thread, stack[0], arguments, environment);
    char **handover = end - HANDOVER_ENTRIES;
    long fd = (long)text_parse_number(&file, DECIMAL);
    file++;
    signals_inherit(text_parse_number(&file, DECIMAL));
    const char *name = handover[1] + strlen(HANDOVER_NAME);
    exec_paths.records = duplicate(handover[0] + strlen(HANDOVER_RECORDS));
    vector = hide_handover(handover, vector);
    *auxiliary(vector, AT_EXECFN) = (uint64_t)name;
    if (!probes_open(exec_paths.records)) {
        /* The program has outlived the recording. */
        SYS(SYS_fcntl, fd, F_SETFD, FD_CLOEXEC);
        SYS(SYS_execveat, fd, "", arguments, environment, AT_EMPTY_PATH);
        engine_fail("the program could not be started", name);
    }

    take_name(fd, name);
    cache_init();
    thread_borrow_fs();
    decode_init(exec_paths.engine);
    thread_return_fs(thread);
    thread->pc = load_program(fd, vector);
    thread->registers[RSP] = (uint64_t)stack;
    thread->flags = INITIAL_FLAGS;
    probes_start(thread, exec_paths.program);
    signals_init(thread);
}
