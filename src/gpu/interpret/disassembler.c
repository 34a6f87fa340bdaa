#include "gpu/interpret/disassembler.h"

#include <glib/gstdio.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu/host/installation.h"
#include "gpu/interpret/listing.h"

/* About as long to disassemble as nvdisasm takes to start. */
enum { BATCH_BYTES = 25000 * LISTING_INSTRUCTION_BYTES, HEXADECIMAL = 16 };

/* Functions of one architecture, end to end. */
struct batch {
    GPtrArray *codes;
    GByteArray *bytes;
    GError *failure;
};

static bool takes_address(const char *text)
{
    static const char *const opcodes[] = {"BRA", "BSSY", "CALL.REL", "RET.REL", "LEPC", "WARPSYNC.COLLECTIVE"};
    if (*text == '@' && strchr(text, ' '))
        text = strchr(text, ' ') + 1;
    for (size_t i = 0; i < G_N_ELEMENTS(opcodes); i++)
        if (g_str_has_prefix(text, opcodes[i]))
            return true;
    return false;
}

/* Branch targets come out as places in the batch, and must become offsets in their function. */
static char *rebase(const char *text, uint64_t base)
{
    const char *operand = strrchr(text, ' ');
    char *end = NULL;
    bool is_target = operand && g_str_has_prefix(operand, " 0x") && takes_address(text);
    uint64_t target = is_target ? strtoull(operand, &end, HEXADECIMAL) : 0;
    if (!is_target || *end || target < base)
        return g_strdup(text);
    return g_strdup_printf("%.*s 0x%" PRIx64, (int)(operand - text), text, target - base);
}

/* An instruction's line is its address in a comment, its text and a semicolon. */
static void read_output(const struct batch *batch, char *output)
{
    guint index = 0;
    uint64_t base = 0;
    for (char *rest = output; rest;) {
        char *line = g_strchug(strsep(&rest, "\n"));
        char *text = line;
        uint64_t address = g_str_has_prefix(line, "/*") ? strtoull(line + 2, &text, HEXADECIMAL) : 0;
        char *end = strrchr(text, ';');
        if (!g_str_has_prefix(text, "*/") || !end || address < base || address >= batch->bytes->len)
            continue;
        struct sass_code *code = batch->codes->pdata[index];
        for (; address >= base + g_bytes_get_size(code->bytes); code = batch->codes->pdata[++index])
            base += g_bytes_get_size(code->bytes);
        *end = '\0';
        char **slot = &code->texts[(address - base) / LISTING_INSTRUCTION_BYTES];
        if (!*slot)
            *slot = rebase(g_strstrip(text + 2), base);
    }
}

static void run_batch(void *data, void *nvdisasm)
{
    struct batch *batch = data;
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp("memlens-sass-XXXXXX", &path, &batch->failure);
    if (fd < 0)
        return;
    close(fd);

    const struct sass_code *first = batch->codes->pdata[0];
    g_autofree char *architecture = g_strdup_printf("SM%u", first->architecture);
    char *argv[] = {nvdisasm, "--binary", architecture, path, NULL};
    g_autofree char *output = NULL;
    g_autofree char *complaint = NULL;
    int status;
    if (g_file_set_contents_full(path, (const char *)batch->bytes->data, batch->bytes->len, G_FILE_SET_CONTENTS_NONE,
                                 0600, &batch->failure) &&
        g_spawn_sync(NULL, argv, NULL, G_SPAWN_DEFAULT, NULL, NULL, &output, &complaint, &status, &batch->failure)) {
        read_output(batch, output);
        if (!g_spawn_check_wait_status(status, &batch->failure))
            g_prefix_error(&batch->failure, "%s; ", g_strstrip(complaint));
    }
    g_unlink(path);
}

static void batch_free(void *data)
{
    struct batch *batch = data;
    g_ptr_array_unref(batch->codes);
    g_byte_array_unref(batch->bytes);
    g_clear_error(&batch->failure);
    g_free(batch);
}

static GPtrArray *make_batches(GPtrArray *codes)
{
    size_t total = 0;
    for (guint i = 0; i < codes->len; i++)
        total += g_bytes_get_size(((struct sass_code *)codes->pdata[i])->bytes);
    size_t full = MAX(total / g_get_num_processors(), BATCH_BYTES);

    GPtrArray *batches = g_ptr_array_new_with_free_func(batch_free);
    g_autoptr(GHashTable) filling = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < codes->len; i++) {
        struct sass_code *code = codes->pdata[i];
        struct batch *batch = g_hash_table_lookup(filling, GUINT_TO_POINTER(code->architecture));
        if (!batch || batch->bytes->len >= full) {
            batch = g_new(struct batch, 1);
            *batch = (struct batch){g_ptr_array_new(), g_byte_array_new(), NULL};
            g_ptr_array_add(batches, batch);
            g_hash_table_insert(filling, GUINT_TO_POINTER(code->architecture), batch);
        }
        g_ptr_array_add(batch->codes, code);
        g_byte_array_append(batch->bytes, g_bytes_get_data(code->bytes, NULL), (guint)g_bytes_get_size(code->bytes));
    }
    return batches;
}

bool disassembler_run(GPtrArray *codes, struct error *err)
{
    if (!codes->len)
        return true;
    g_autofree char *nvdisasm = gpu_find_nvdisasm();
    if (!nvdisasm)
        return error_set(err, "nvdisasm was not found; it comes with the CUDA toolkit and conda's cuda-nvdisasm");

    g_autoptr(GPtrArray) batches = make_batches(codes);
    GThreadPool *pool = g_thread_pool_new(run_batch, nvdisasm, (int)g_get_num_processors(), FALSE, NULL);
    for (guint i = 0; i < batches->len; i++)
        g_thread_pool_push(pool, batches->pdata[i], NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
    for (guint i = 0; i < batches->len; i++) {
        const struct batch *batch = batches->pdata[i];
        if (batch->failure)
            return error_set(err, "%s: %s", nvdisasm, batch->failure->message);
    }
    return true;
}
