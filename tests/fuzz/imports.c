/* Other tools' files. A sample is a folder, one of whose files is damaged; what is imported must then export. */
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/folder.h"
#include "fuzz.h"
#include "memsys/memcount_settings.h"

#define FOLDER "input"
#define RUN "imported.mlens"

static void harm(GString *bytes)
{
    enum { CUT, BYTE, FIELD, REPEAT, KINDS = 12, LONGEST_REPEAT = 2048 };
    size_t at = choose(bytes->len);
    unsigned kind = choose(KINDS);
    if (kind == CUT)
        g_string_truncate(bytes, at);
    else if (kind == BYTE)
        g_string_insert_c(bytes, (gssize)at, (char)choose(UCHAR_MAX + 1));
    else if (kind == REPEAT)
        g_string_insert_len(bytes, (gssize)at, bytes->str + at, choose(MIN(bytes->len - at, LONGEST_REPEAT)));
    else if (kind == FIELD || strlen(bytes->str) < bytes->len)
        damage_field(bytes->str + at, bytes->len - at);
    else
        damage_text(bytes);
}

/* As two members, so that damage to the second leaves something to read. */
static void write_gzipped(const char *path, const GString *bytes)
{
    size_t middle = choose(bytes->len);
    gzFile out = gzopen(path, "wb1");
    gzwrite(out, bytes->str, (unsigned)middle);
    gzflush(out, Z_FINISH);
    gzwrite(out, bytes->str + middle, (unsigned)(bytes->len - middle));
    gzclose(out);
    g_autoptr(GString) packed = file_read(path);
    if (choose(2))
        harm(packed);
    file_write(path, packed);
}

static void use_import(void)
{
    static const char *const levels[] = {"l1", "l2", "l3", "dram"};
    if (COMMAND("export", RUN, "--format", "json"))
        command_check_json();
    else
        g_error("what was imported does not export");
    if (COMMAND("export", RUN, "--format", "memsys", "--level", CHOOSE_FROM(levels)))
        command_check_json();
    if (COMMAND("export", RUN, "--format", "perfetto"))
        command_check_json();
}

void fuzz_import(const char *sample)
{
    enum { GZIPPED = 1, GROWING, SIMULATED, WAYS = 8 };
    struct error err = {""};
    g_autoptr(GPtrArray) names = folder_list(sample, &err);
    folder_remove(FOLDER);
    folder_remove(RUN);
    mkdir(FOLDER, 0700);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *from = g_build_filename(sample, names->pdata[i], NULL);
        g_autofree char *to = g_build_filename(FOLDER, names->pdata[i], NULL);
        g_autoptr(GString) bytes = file_read(from);
        file_write(to, bytes);
    }
    g_autofree char *path = g_build_filename(FOLDER, names->pdata[choose(names->len)], NULL);
    g_autoptr(GString) bytes = file_read(path);
    unsigned way = choose(WAYS);
    while (choose_more())
        harm(bytes);
    if (way == GROWING) {
        file_write(path, &(GString){bytes->str, choose(bytes->len)});
        COMMAND("import", "-o", RUN, FOLDER);
    }
    (way == GZIPPED ? write_gzipped : file_write)(path, bytes);

    if (g_str_has_suffix(sample, "memcount-settings")) {
        g_autofree struct memcount_settings *settings = g_new(struct memcount_settings, 1);
        if (!memcount_settings_read(settings, path, &err) && !*err.text)
            g_error("a refusal has no reason");
        return;
    }
    bool simulates = way == SIMULATED && strstr(strrchr(sample, '/'), "trace");
    if (COMMAND("import", "--update", "-o", RUN, FOLDER, simulates ? "--set=general/total_cores=2" : NULL))
        use_import();
}
