/*
 * exec starts a fresh translator with the program's own arguments. The file to run is opened here and handed over as a
 * descriptor, named in the environment. Whatever would make the kernel refuse the program has to be noticed beforehand,
 * and such a call goes to the kernel as it is, which then gives the right error.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "cpu/translate/loader.h"
#include "cpu/translate/probes.h"
#include "cpu/translate/signals.h"
#include "cpu/translate/syscalls.h"

enum { SCRIPT_HEAD_BYTES = 256, MAX_SCRIPT_DEPTH = 4, MAX_ARGUMENTS = 1 << 21, DECIMAL = 10 };

/* PR_GET_MDWE and its answer, which are newer than the oldest headers that we build with. */
enum { GET_DENY_WRITE_EXECUTE = 66, DENIES_FOR_CHILDREN_TOO = 1 };

enum verdict {
    VERDICT_TRANSLATE,
    VERDICT_REFUSED, /* the kernel will fail the call */
    VERDICT_NATIVE,  /* the kernel may run it, but we cannot */
};

struct target {
    long fd;
    const char *obstacle;
    char name[PATH_BYTES];
    char heads[MAX_SCRIPT_DEPTH + 1][SCRIPT_HEAD_BYTES];
    /* The interpreters of scripts with their options, innermost last; they replace argv[0]. */
    const char *leading[2 * MAX_SCRIPT_DEPTH + 1];
    unsigned leading_count;
};

struct exec_paths exec_paths;

bool exec_names_self(const struct thread *thread, uint64_t path)
{
    char buffer[sizeof "/proc/thread-self/exe" + 8];
    const char *rest = guest_read_string(buffer, path, sizeof buffer) ? text_after(buffer, "/proc/") : NULL;
    if (!rest)
        return false;
    if (strcmp(rest, "self/exe") == 0 || strcmp(rest, "thread-self/exe") == 0)
        return true;
    return text_parse_number(&rest, DECIMAL) == thread->pid && strcmp(rest, "/exe") == 0;
}

static enum verdict leave_native(struct target *target, const char *obstacle)
{
    target->obstacle = obstacle;
    return VERDICT_NATIVE;
}

static enum verdict open_file(struct target *target, const char *path, int flags)
{
    struct stat status;
    if (sys_failed(SYS(SYS_newfstatat, AT_FDCWD, path, &status, flags)) || !S_ISREG(status.st_mode) ||
        sys_failed(SYS(SYS_access, path, X_OK)))
        return VERDICT_REFUSED;
    if ((status.st_mode & S_ISUID && status.st_uid != (uid_t)SYS(SYS_geteuid)) ||
        (status.st_mode & S_ISGID && status.st_gid != (gid_t)SYS(SYS_getegid)) ||
        SYS(SYS_getxattr, path, "security.capability", NULL, 0) > 0)
        return leave_native(target, "a program that gains privileges ran unmeasured");
    target->fd = SYS(SYS_open, path, O_RDONLY);
    return sys_failed(target->fd) ? leave_native(target, "a program that cannot be read ran unmeasured")
                                  : VERDICT_TRANSLATE;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

/* Takes "#!interpreter option" apart in place, and returns the interpreter or NULL. */
static const char *parse_script(struct target *target, char *head)
{
    char *end = head;
    while (*end && *end != '\n')
        end++;
    while (is_blank(end[-1]))
        end--;
    *end = '\0';
    char *interpreter = head + strlen("#!");
    while (is_blank(*interpreter))
        interpreter++;
    char *option = interpreter;
    while (*option && !is_blank(*option))
        option++;
    while (is_blank(*option))
        *option++ = '\0';

    if (target->leading_count == 0)
        target->leading[target->leading_count++] = target->name;
    if (*option)
        target->leading[target->leading_count++] = option;
    target->leading[target->leading_count++] = interpreter;
    return *interpreter ? interpreter : NULL;
}

static enum verdict check_binary(struct target *target, const char *head)
{
    Elf64_Ehdr header;
    char linker[PATH_BYTES];
    memcpy(&header, head, sizeof header);
    if (!loader_accepts(&header))
        return leave_native(target, "a program that is not for x86-64 ran unmeasured");
    char last;
    if (SYS(SYS_pread64, target->fd, &last, 1, header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr) - 1) != 1)
        return VERDICT_REFUSED;
    if (loader_read_interpreter((int)target->fd, &header, linker) && sys_failed(SYS(SYS_access, linker, X_OK)))
        return VERDICT_REFUSED;
    if (limit_is_tight())
        return leave_native(target,
                            "a program ran unmeasured, because `ulimit -v` or `-d` left the translator no room");
    if (SYS(SYS_prctl, GET_DENY_WRITE_EXECUTE, 0, 0, 0, 0) == DENIES_FOR_CHILDREN_TOO)
        return leave_native(target, "a program ran unmeasured, because it may not make executable memory");
    if (sys_failed(SYS(SYS_access, exec_paths.engine, X_OK)))
        return leave_native(target, "a program ran unmeasured, because memlens was out of its reach");
    return VERDICT_TRANSLATE;
}

static void close_target(struct target *target)
{
    if (!sys_failed(target->fd))
        SYS(SYS_close, target->fd);
    target->fd = -EBADF;
}

/* Follows scripts to their interpreters, and leaves the binary open. */
static enum verdict resolve(struct target *target, const char *path, int flags)
{
    for (unsigned depth = 0; path && depth <= MAX_SCRIPT_DEPTH; depth++, flags = 0) {
        close_target(target);
        enum verdict verdict = open_file(target, path, flags);
        if (verdict != VERDICT_TRANSLATE)
            return verdict;
        char *head = target->heads[depth];
        SYS(SYS_pread64, target->fd, head, SCRIPT_HEAD_BYTES - 1, 0); /* as much as the kernel heeds */
        if (!text_after(head, "#!"))
            return check_binary(target, head);
        path = depth < MAX_SCRIPT_DEPTH ? parse_script(target, head) : NULL;
    }
    return VERDICT_REFUSED;
}

/* The name that the kernel gives a file which execveat reaches through a descriptor. */
static bool name_target(struct target *target, int directory, uint64_t path, int flags)
{
    char given[PATH_BYTES];
    struct text name = TEXT_IN(target->name);
    if (!guest_read_string(given, path, sizeof given) || (!*given && !(flags & AT_EMPTY_PATH)))
        return false;
    if (directory != AT_FDCWD && *given != '/') {
        text_add(&name, "/dev/fd/");
        text_add_number(&name, (unsigned)directory, DECIMAL);
        text_add(&name, *given ? "/" : "");
    }
    text_add(&name, given);
    return true;
}

static enum verdict judge(struct target *target, int directory, uint64_t path, int flags)
{
    /* Any other flag is an error or, as AT_EXECVE_CHECK, runs nothing. */
    if (flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) || !name_target(target, directory, path, flags))
        return VERDICT_REFUSED;
    enum verdict verdict = resolve(target, target->name, flags & AT_SYMLINK_NOFOLLOW);
    /* An interpreter could not open a script that is named by a descriptor which exec closes. */
    bool loses_script = target->leading_count && directory != AT_FDCWD && text_after(target->name, "/dev/fd/") &&
                        SYS(SYS_fcntl, directory, F_GETFD) == FD_CLOEXEC;
    return loses_script ? VERDICT_REFUSED : verdict;
}

/* The number of entries before a list's NULL, or -1. */
static long count_list(uint64_t list)
{
    uint64_t entry = 0;
    for (long count = 0; count < MAX_ARGUMENTS; count++) {
        if (list && !guest_read(&entry, list + (uint64_t)count * sizeof entry, sizeof entry))
            return -1;
        if (!entry)
            return count;
    }
    return -1;
}

static const char **copy_list(const char **to, uint64_t list, long first, long count)
{
    if (count <= first)
        return to;
    guest_read(to, list + (uint64_t)first * sizeof *to, (size_t)(count - first) * sizeof *to);
    return to + (count - first);
}

static long start_translator(struct thread *thread, const struct target *target, uint64_t argv, uint64_t envp)
{
    long argument_count = count_list(argv), variable_count = count_list(envp);
    if (argument_count < 0 || variable_count < 0)
        return -EFAULT;
    size_t entries = (size_t)(argument_count + variable_count) + target->leading_count + HANDOVER_ENTRIES + 2;
    const char **arguments = thread->exec_memory = calloc(entries, sizeof *arguments);
    for (unsigned i = 0; i < target->leading_count; i++)
        arguments[i] = target->leading[target->leading_count - 1 - i];
    const char **environment =
        copy_list(arguments + target->leading_count, argv, target->leading_count ? 1 : 0, argument_count) + 1;
    const char **handover = copy_list(environment, envp, 0, variable_count);

    char buffers[HANDOVER_ENTRIES][PATH_BYTES + sizeof HANDOVER_RECORDS];
    struct text records = TEXT_IN(buffers[0]), name = TEXT_IN(buffers[1]), file = TEXT_IN(buffers[2]);
    text_add(&records, HANDOVER_RECORDS);
    text_add(&records, exec_paths.records);
    text_add(&name, HANDOVER_NAME);
    text_add(&name, target->name);
    text_add(&file, HANDOVER_FILE);
    text_add_number(&file, (uint64_t)target->fd, DECIMAL);
    text_add(&file, ",");
    text_add_number(&file, signals_bequest(thread), DECIMAL);
    for (unsigned i = 0; i < HANDOVER_ENTRIES; i++)
        handover[i] = buffers[i];

    long result = guarded_syscall(SYS_execve, (long)exec_paths.engine, (long)arguments, (long)environment, 0, 0, 0);
    free(thread->exec_memory);
    thread->exec_memory = NULL;
    return result;
}

long exec_run(struct thread *thread, int directory, uint64_t path, uint64_t argv, uint64_t envp, int flags)
{
    struct target target = {.fd = -EBADF};
    if (exec_names_self(thread, path))
        path = (uint64_t)exec_paths.program;
    enum verdict verdict = judge(&target, directory, path, flags);
    if (verdict != VERDICT_TRANSLATE)
        close_target(&target);

    /* A shell tries every directory of its PATH, which must not cost a save each. */
    bool announced = verdict != VERDICT_REFUSED;
    if (announced)
        probes_exec(thread, target.obstacle, target.name);
    else
        probes_expect_images(1);
    limit_hand_over();
    long result = verdict == VERDICT_TRANSLATE
                      ? start_translator(thread, &target, argv, envp)
                      : guarded_syscall(SYS_execveat, directory, (long)path, (long)argv, (long)envp, flags, 0);
    close_target(&target);
    limit_make_room();
    if (announced)
        probes_exec_failed(thread);
    else
        probes_expect_images(-1);
    return result;
}
