#include "formats/import_files.h"

#include <string.h>
#include <sys/stat.h>

#include "base/folder.h"
#include "formats/import.h"

#define IMPORTER(name) extern const struct importer name##_importer;
#include "formats/importers.def"
#undef IMPORTER

const struct importer *const importers[] = {
#define IMPORTER(name) &name##_importer,
#include "formats/importers.def"
    NULL,
};

static void free_file(void *pointer)
{
    struct import_file *file = pointer;
    g_free(file->path);
    g_free(file->folder);
    g_free(file);
}

static bool detect(struct import_file *file, struct error *err)
{
    struct input *in = input_open(file->path, err);
    if (!in)
        return false;
    size_t size;
    g_autofree char *head = import_head(in, &size);
    const char *reason;
    bool ok = true;
    if (run_recognizes(head, size))
        ok = error_set(err, "%s is a run file already; `memlens merge` joins run files", file->path);
    else if (size == 0)
        ok = error_set(err, "%s: %s", file->path, input_ending(in, &reason) ? reason : "the file is empty");
    for (const struct importer *const *importer = importers; ok && *importer && !file->importer; importer++) {
        if ((*importer)->recognizes(head, size))
            file->importer = *importer;
    }
    input_close(in);
    return ok;
}

const struct importer *import_detect(const char *path)
{
    struct import_file file = {.path = (char *)path};
    struct error ignored;
    detect(&file, &ignored);
    return file.importer;
}

/* In a folder, what cannot be read is passed over. */
static bool add_file(struct import_files *files, const char *path, const char *folder, const struct importer *importer,
                     struct error *err)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return folder || error_set(err, "%s: %m", path);
    struct import_file *file = g_new(struct import_file, 1);
    *file = (struct import_file){.path = g_strdup(path),
                                 .folder = g_strdup(folder),
                                 .importer = importer,
                                 .size = status.st_size,
                                 .modified_ns = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec};
    struct error ignored;
    bool ok = importer || detect(file, folder ? &ignored : err);
    if (ok)
        g_ptr_array_add(file->importer ? files->known : files->unknown, file);
    else
        free_file(file);
    return ok || folder;
}

static bool add_folder(struct import_files *files, const char *folder, const char *const *roots, struct error *err)
{
    g_autoptr(GPtrArray) names = folder_list(folder, err);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(folder, names->pdata[i], NULL);
        if (!roots || folder_holds(roots, path))
            add_file(files, path, folder, NULL, err);
        else if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(files->notes,
                            g_strdup_printf("%s is left out: it leads outside the directories named", path));
    }
    return names != NULL;
}

static int place_in_list(const struct importer *importer)
{
    int place = 0;
    while (importers[place] != importer)
        place++;
    return place;
}

static int compare_importers(const void *a, const void *b)
{
    return place_in_list((*(struct import_file *const *)a)->importer) -
           place_in_list((*(struct import_file *const *)b)->importer);
}

/* The file that decides the tool: one that the user named wins over those found in a folder. */
static const struct import_file *main_file(const GPtrArray *known)
{
    const struct import_file *found = NULL;
    for (guint i = 0; i < known->len; i++) {
        const struct import_file *file = known->pdata[i];
        if (file->importer->role != IMPORT_COMPANION && (!found || (found->folder && !file->folder)))
            found = file;
    }
    return found;
}

static void leave_out(struct import_files *files, guint index, const char *why)
{
    const struct import_file *file = files->known->pdata[index];
    g_ptr_array_add(files->notes, g_strdup_printf("%s (%s) is left out: %s", file->path, file->importer->name, why));
    g_ptr_array_remove_index(files->known, index);
}

static bool keep_one_tool(struct import_files *files, const struct import_file *first, struct error *err)
{
    for (guint i = files->known->len; i-- > 0;) {
        const struct import_file *file = files->known->pdata[i];
        if (!file->importer->tool || strcmp(file->importer->tool, files->tool) == 0)
            continue;
        if (!file->folder)
            return error_set(err, "%s is from %s and %s from %s; import each into a run of its own", first->path,
                             files->tool, file->path, file->importer->tool);
        leave_out(files, i, "it is from another tool; import it by name");
    }
    return true;
}

static bool keep_one_of_each(struct import_files *files, struct error *err)
{
    for (guint i = files->known->len; i-- > 1;) {
        const struct import_file *a = files->known->pdata[i - 1];
        const struct import_file *b = files->known->pdata[i];
        enum import_role role = a->importer->role;
        if (a->importer != b->importer || role == IMPORT_SEVERAL || role == IMPORT_COMPANION)
            continue;
        if (!a->folder != !b->folder)
            leave_out(files, a->folder ? i - 1 : i, "another was named");
        else if (role != IMPORT_ONE && a->folder)
            leave_out(files, a->modified_ns <= b->modified_ns ? i - 1 : i, "the folder has a newer one");
        else
            return error_set(err, "%s and %s are both %s, and a run holds one; import each by name", a->path, b->path,
                             a->importer->name);
    }
    return true;
}

/* What keeps a file from being known, if that can be told. The caller frees it. */
static char *explain_unknown(const char *head)
{
    static const char *const containers[][2] = {
        {"\xff\xfe", "it is UTF-16; save it as UTF-8"},
        {"\xfe\xff", "it is UTF-16; save it as UTF-8"},
        {"PK\x03\x04", "it is a workbook or a zip archive; save it as CSV, or unpack it"},
        {"\x28\xb5\x2f\xfd", "it is packed with zstd, and only gzip is read"},
        {"\xfd"
         "7zXZ",
         "it is packed with xz, and only gzip is read"},
        {"BZh", "it is packed with bzip2, and only gzip is read"},
        {"PERFILE2", "it is from `perf record`, and only what `perf stat` writes is read"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(containers); i++) {
        if (g_str_has_prefix(head, containers[i][0]))
            return g_strdup(containers[i][1]);
    }
    for (const struct importer *const *importer = importers; *importer; importer++) {
        const char *column = (*importer)->columns ? csv_only_missing_column(head, (*importer)->columns) : NULL;
        if (column)
            return g_strdup_printf("as %s, it would need a column %.*s", (*importer)->name, (int)strcspn(column, "|"),
                                   column);
    }
    return NULL;
}

bool import_files_refuse(const struct import_file *file, struct error *err)
{
    size_t size;
    struct input *in = input_open(file->path, err);
    g_autofree char *cause = in ? explain_unknown(input_peek(in, &size)) : NULL;
    input_close(in);
    return error_set(err, "%s: unknown format%s%s; `memlens import --list` shows the formats, and --format names one",
                     file->path, cause ? ": " : "", cause ? cause : "");
}

static bool explain_nothing_found(const struct import_files *files, const char *first_path, struct error *err)
{
    for (guint i = 0; i < files->unknown->len; i++) {
        if (!((const struct import_file *)files->unknown->pdata[i])->folder)
            return import_files_refuse(files->unknown->pdata[i], err);
    }
    if (files->known->len == 0)
        return error_set(err, "%s holds no file in a known format; `memlens import --list` shows them", first_path);
    const struct import_file *file = files->known->pdata[0];
    return error_set(err, "%s is %s, which holds no measurements; import it with the results that it belongs to",
                     file->path, file->importer->name);
}

bool import_files_find(struct import_files *files, const struct import_request *request, struct error *err)
{
    const char *const *paths = request->paths, *format = request->format;
    *files = (struct import_files){.known = g_ptr_array_new_with_free_func(free_file),
                                   .unknown = g_ptr_array_new_with_free_func(free_file),
                                   .notes = g_ptr_array_new_with_free_func(g_free)};
    const struct importer *const *named = importers;
    while (*named && (!format || g_ascii_strcasecmp((*named)->name, format) != 0))
        named++;
    if (format && !*named)
        return error_set(err, "unknown format '%s'; `memlens import --list` shows the formats", format);

    for (const char *const *path = paths; *path; path++) {
        if (!(g_file_test(*path, G_FILE_TEST_IS_DIR) ? add_folder(files, *path, request->roots, err)
                                                     : add_file(files, *path, NULL, *named, err)))
            return false;
    }
    g_ptr_array_sort(files->known, compare_importers);
    const struct import_file *first = main_file(files->known);
    if (!first)
        return explain_nothing_found(files, paths[0], err);
    files->tool = first->importer->tool ? first->importer->tool : first->importer->name;
    return keep_one_tool(files, first, err) && keep_one_of_each(files, err);
}

void import_files_clear(struct import_files *files)
{
    g_ptr_array_unref(files->known);
    g_ptr_array_unref(files->unknown);
    g_ptr_array_unref(files->notes);
}
