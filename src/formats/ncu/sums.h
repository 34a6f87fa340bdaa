/* A kernel's sums. What does not add up is averaged: by GPU time where that is known, else by launch. */
#pragma once

#include "formats/ncu/launch.h"

struct ncu_sums;

struct ncu_sums *ncu_sums_new(item_id item);
void ncu_sums_free(void *sums);
item_id ncu_sums_item(const struct ncu_sums *sums);

void ncu_sums_add(struct ncu_sums *sums, const struct ncu_reading *reading);

/* Stores those of each kernel in the table, and from them the run's totals and its memory levels. */
void ncu_sums_store_all(GHashTable *kernels, const struct ncu_columns *columns, struct import *import);
