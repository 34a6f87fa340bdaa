/* What collectors write: a recording's folder, and traces. */
#include <stdlib.h>
#include <sys/stat.h>

#include "base/folder.h"
#include "fuzz.h"
#include "guest/records.h"
#include "record/recording.h"

#define FOLDER "records"

static void damage_file(const char *path)
{
    g_autoptr(GString) bytes = file_read(path);
    json_auto_t *json = json_loadb(bytes->str, bytes->len, 0, NULL);
    if (json) {
        damage_json(json);
        json_dump_file(json, path, 0);
        return;
    }
    (g_str_has_suffix(path, ".cfg") ? damage_text : damage_records)(bytes);
    file_write(path, bytes);
}

void fuzz_records(const char *sample)
{
    enum { ONE_MANIFEST_IN = 8 };
    struct error err;
    g_autoptr(GPtrArray) names = folder_list(sample, &err);
    g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func(g_free);
    folder_remove(FOLDER);
    mkdir(FOLDER, 0700);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *path = g_build_filename(sample, names->pdata[i], NULL);
        g_autoptr(GString) bytes = file_read(path);
        g_ptr_array_add(copies, g_build_filename(FOLDER, names->pdata[i], NULL));
        file_write(copies->pdata[i], bytes);
    }
    bool only_streams = true;
    do {
        const char *path = copies->pdata[choose(copies->len)];
        /* Most damage to the manifest ends the import before it has begun. */
        if (g_str_has_suffix(path, RECORDING_MANIFEST) && choose(ONE_MANIFEST_IN) != 1)
            continue;
        damage_file(path);
        only_streams &= g_str_has_suffix(path, RECORDS_SUFFIX);
    } while (choose_more() || choose(2));
    damage_frames(choose(2));
    bool imported = COMMAND("import", "-fo", "out.mlens", FOLDER);
    damage_frames(false);
    if (!imported && only_streams)
        g_error("damage to a stream cost the whole run");
    if (!imported)
        return;
    if (!COMMAND("report", "out.mlens", "--format", "json"))
        g_error("import wrote a run that cannot be read");
    command_check_json();
}

void fuzz_trace(const char *sample)
{
    g_autoptr(GString) bytes = file_read(sample);
    bool inside_frames = choose(2), simulates = choose(2);
    while (!inside_frames && choose_more())
        damage_records(bytes);
    file_write("trace", bytes);
    damage_frames(inside_frames);
    if (simulates)
        COMMAND("simulate", "-fo", "out.mlens", "trace");
    else
        COMMAND("trace", "trace", "--top", "20000");
}
