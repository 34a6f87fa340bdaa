/* Writes launches into the run, as gpu-counters stores its own. */
#pragma once

#include "formats/ncu/launch.h"

struct ncu_store;

struct ncu_store *ncu_store_new(struct import *import);
bool ncu_store_launch(struct ncu_store *store, const struct ncu_reading *reading, struct error *err);

/* A rule is kept once for each kernel. */
void ncu_store_advice(struct ncu_store *store, const char *kernel, const char *rule, const char *text, double weight);

/* If `ok`, sums the launches up by kernel. Frees the store. */
bool ncu_store_finish(struct ncu_store *store, const struct ncu_columns *columns, bool ok, struct error *err);
