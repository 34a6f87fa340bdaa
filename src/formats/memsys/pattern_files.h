/* MemSysExplorer's JSON files on disk. A name that is taken gets _1, _2 and so on before ".json". */
#pragma once

#include "formats/memsys/pattern.h"

#define MEMSYS_JSON_STYLE (JSON_INDENT(2) | JSON_REAL_PRECISION(15))

bool memsys_write_json(const json_t *json, const char *stem, struct error *err);

/* Writes the run's pattern files into a folder. Each is named after its kernel (ncu) or else `name`. */
bool memsys_write_patterns(struct run *run, const char *level, const char *folder, const char *name, struct error *err);
