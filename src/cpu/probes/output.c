#include "cpu/probes/output.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>

#include "cpu/records.h"
#include "cpu/translate/cache.h"
#include "guest/records.h"

enum { DECIMAL = 10, FILE_MODE = 0644, MAX_UNWRITTEN_BYTES = 64 << 20 };

static struct {
    const char *folder;
    uint32_t pid, number;
    bool lost;
} image;

static void name_file(char path[PATH_BYTES], const char *stream, const char *suffix)
{
    struct text text = {.data = path, .capacity = PATH_BYTES};
    text_add(&text, image.folder);
    text_add(&text, "/");
    text_add(&text, stream);
    text_add(&text, ".");
    text_add_number(&text, image.pid, DECIMAL);
    text_add(&text, ".");
    text_add_number(&text, image.number, DECIMAL);
    text_add(&text, suffix);
}

static bool write_all(long fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        long written = SYS(SYS_write, fd, (const char *)data + done, size - done);
        if (written <= 0 && written != -EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

/* The program's limit on file sizes would raise SIGXFSZ, so a write that passes it is not tried. */
static bool fits_size_limit(long fd, size_t size)
{
    uint64_t limits[2] = {UINT64_MAX};
    SYS(SYS_getrlimit, RLIMIT_FSIZE, limits);
    return limits[0] == UINT64_MAX || (uint64_t)SYS(SYS_lseek, fd, 0, SEEK_END) + size <= limits[0];
}

static bool append(long fd, const void *data, size_t size)
{
    return fits_size_limit(fd, size) && write_all(fd, data, size);
}

static long create_file(const char *path, int flags)
{
    long fd = SYS(SYS_open, path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | flags, FILE_MODE);
    if (!sys_failed(fd)) {
        struct records_header header = {.pid = image.pid};
        memcpy(header.magic, RECORDS_MAGIC, sizeof header.magic);
        SYS(SYS_fchmod, fd, FILE_MODE); /* whatever the program's umask */
        image.lost |= !append(fd, &header, sizeof header);
    }
    return fd;
}

static long open_file(const char *stream)
{
    char path[PATH_BYTES];
    name_file(path, stream, RECORDS_SUFFIX);
    long fd = SYS(SYS_open, path, O_WRONLY | O_APPEND | O_CLOEXEC);
    return fd == -ENOENT ? create_file(path, O_EXCL) : fd;
}

void output_start(const char *folder)
{
    char path[PATH_BYTES];
    image = (typeof(image)){.folder = folder, .pid = (uint32_t)SYS(SYS_getpid)};
    for (;; image.number++) {
        name_file(path, CPU_LOG_STREAM, RECORDS_SUFFIX);
        long fd = create_file(path, O_EXCL);
        if (!sys_failed(fd))
            SYS(SYS_close, fd);
        if (fd != -EEXIST)
            return;
    }
}

void *output_room(struct output *output, size_t size)
{
    if (output->size + size > output->capacity) {
        output->capacity = 2 * (output->size + size) + (1 << 20);
        char *data = memcpy(malloc(output->capacity), output->data, output->size);
        free(output->data);
        output->data = data;
    }
    return output->data + output->size;
}

void output_add(struct output *output, const void *data, size_t size)
{
    memcpy(output_room(output, size), data, size);
    output->size += size;
}

void output_open(struct output *output, uint32_t type)
{
    output->record = output->size;
    output_add(output, &(struct record_head){.type = type}, sizeof(struct record_head));
}

void output_close(struct output *output)
{
    static const char padding[RECORDS_ALIGNMENT];
    size_t size = output->size - output->record - sizeof(struct record_head);
    image.lost |= size > UINT32_MAX;
    ((struct record_head *)(output->data + output->record))->size = (uint32_t)size;
    output_add(output, padding, records_padded(size) - size);
}

void output_record(struct output *output, uint32_t type, const void *data, size_t size, const char *text)
{
    output_open(output, type);
    output_add(output, data, size);
    if (text)
        output_add(output, text, strlen(text) + 1);
    output_close(output);
}

void output_image(struct output *output, const char *program)
{
    struct cpu_image_record record = {image.pid, (uint32_t)SYS(SYS_getppid)};
    output_record(output, CPU_RECORD_IMAGE, &record, sizeof record, program);
}

void output_module(struct output *output, const struct module *module)
{
    struct cpu_module_record record = {.origin = module->origin, .stamp = module->stamp, .id = module->id};
    output_record(output, CPU_RECORD_MODULE, &record, sizeof record, module->path);
}

void output_block(struct output *output, uint32_t id, bool with_dependences)
{
    const struct stream_block *block = &cache.descriptions[id];
    struct cpu_block_record record = {block->address,  id, block->module, block->instruction_count, block->access_count,
                                      with_dependences};
    output_open(output, CPU_RECORD_BLOCK);
    output_add(output, &record, sizeof record);
    if (with_dependences)
        output_add(output, block->dependences, block->instruction_count * sizeof *block->dependences);
    output_add(output, block->instructions, block->instruction_count * sizeof *block->instructions);
    output_add(output, block->accesses, block->access_count * sizeof *block->accesses);
    output_close(output);
}

bool output_flush(struct output *output, const char *stream)
{
    if (!output->size)
        return true;
    long fd = open_file(stream);
    if (sys_failed(fd) && output->size < MAX_UNWRITTEN_BYTES)
        return false;
    /* After a part is lost, what follows would make no sense. */
    image.lost = image.lost || sys_failed(fd) || !append(fd, output->data, output->size);
    if (!sys_failed(fd))
        SYS(SYS_close, fd);
    output->size = 0;
    return !image.lost;
}

void output_replace(struct output *output, const char *stream)
{
    char path[PATH_BYTES], temporary[PATH_BYTES];
    name_file(path, stream, RECORDS_SUFFIX);
    name_file(temporary, stream, ".new");
    long fd = create_file(temporary, O_TRUNC);
    if (sys_failed(fd))
        return;
    bool written = append(fd, output->data, output->size);
    SYS(SYS_close, fd);
    /* Renaming over a file makes ext4 write the new one out first, which takes milliseconds. */
    if (written && sys_failed(SYS(SYS_renameat2, AT_FDCWD, temporary, AT_FDCWD, path, RENAME_EXCHANGE)))
        SYS(SYS_rename, temporary, path);
    else
        SYS(SYS_unlink, temporary);
}

void output_gap(const char *reason, const char *detail)
{
    struct {
        struct record_head head;
        uint64_t count;
        char text[PATH_BYTES];
    } record = {.head.type = RECORD_GAP};
    struct text text = TEXT_IN(record.text);
    text_add(&text, reason);
    text_add(&text, detail ? ": " : "");
    text_add(&text, detail ? detail : "");
    record.head.size = (uint32_t)(sizeof record.count + text.length + 1);

    long fd = image.folder ? open_file(CPU_LOG_STREAM) : -ENOENT;
    image.lost |= sys_failed(fd) || !append(fd, &record, sizeof record.head + records_padded(record.head.size));
    if (!sys_failed(fd))
        SYS(SYS_close, fd);
}

bool output_lost(void)
{
    return image.lost;
}
