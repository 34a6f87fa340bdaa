/*
 * The injector's tables: domains, range names, paths and labels. Each entry is recorded when it is made, and lives as
 * long as the process. The caller holds the injector's lock.
 */
#pragma once

#include "guest/records.h"
#include "nvtx/records.h"

extern struct records nvtx_records;

enum { NVTX_NO_NAME = 0 };

uint32_t names_domain(const char *text);

/* The group of a range with this text, or NVTX_NO_NAME if there is no room. `*whole` tells if it is named by all of it.
 */
uint32_t names_range(uint32_t domain, const char *text, bool *whole);

/* The path inside a range of group `name` that begins on path `parent`. */
uint32_t names_path(uint32_t parent, uint32_t name);

/* See NVTX_PATH_NAMES_SYMBOL. */
uint32_t names_on_path(uint32_t number, uint32_t *found, uint32_t limit);

/* A copy of `text` that lasts, or NULL. */
const char *names_keep(const char *text);

/* Names a category or a thread. */
void names_label(enum nvtx_record_type type, uint32_t domain, uint32_t id, const char *text);

/* Records every entry again, for a forked child's own stream. */
void names_repeat(void);
