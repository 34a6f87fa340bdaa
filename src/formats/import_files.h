/* Which files an import reads, and with which importer; private to src/formats. */
#pragma once

#include "formats/importer.h"

#include "formats/import.h"

struct import_file {
    char *path;
    char *folder;                    /* the folder that the user named, if the file was found in one */
    const struct importer *importer; /* NULL if none knows it */
    int64_t size, modified_ns;
    bool is_claimed;
};

struct import_files {
    const char *tool;
    GPtrArray *known; /* struct import_file, in the order to read them */
    GPtrArray *unknown;
    GPtrArray *notes; /* for the user: what was found in a folder but left out */
};

/* `format` names the importer for the files among `paths`, or is NULL. Clear `files` whatever the result. */
bool import_files_find(struct import_files *files, const struct import_request *request, struct error *err);
void import_files_clear(struct import_files *files);

/* The error for a file that the user named and that nothing used. Returns false. */
bool import_files_refuse(const struct import_file *file, struct error *err);
