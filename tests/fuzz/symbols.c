/* The index of a program's symbols that the user's cache keeps. */
#include <string.h>
#include <sys/stat.h>

#include "base/folder.h"
#include "cpu/interpret/symbol_index.h"
#include "cpu/interpret/symbols.h"
#include "cpu/records.h"
#include "fuzz.h"

enum { LOOKUPS = 200 };

/* There is one sample, so the cache has one file. */
static char *kept_index(void)
{
    struct error err;
    g_autofree char *folder = g_build_filename(g_get_user_cache_dir(), "memlens", "symbols", NULL);
    g_autoptr(GPtrArray) names = folder_list(folder, &err);
    if (!names || names->len != 1)
        g_error("the sample's index was not kept");
    return g_build_filename(folder, names->pdata[0], NULL);
}

void fuzz_symbols(const char *sample)
{
    struct stat file;
    if (stat(sample, &file) != 0)
        g_error("cannot read %s", sample);
    symbols_close(symbols_open(sample, cpu_file_stamp(&file)));
    g_autofree char *path = kept_index();
    g_autoptr(GString) whole = file_read(path), damaged = file_read(path);
    do
        damage_field(damaged->str, choose(2) ? damaged->len : sizeof(struct symbol_index));
    while (choose_more());
    file_write(path, damaged);

    struct symbols *symbols = symbols_open(sample, cpu_file_stamp(&file));
    if (!symbols)
        g_error("a damaged index hid the program's own symbols");
    for (off_t offset = choose(file.st_size / LOOKUPS); offset < file.st_size; offset += file.st_size / LOOKUPS) {
        struct symbol_place place = symbols_find(symbols, (uint64_t)offset);
        if (strlen(place.function ? place.function : "") + strlen(place.file ? place.file : "") > 2 * damaged->len)
            g_error("a name runs out of the index");
    }
    symbols_close(symbols);
    file_write(path, whole);
}
