/* The metrics of an ncu file. */
#pragma once

#include "formats/importer.h"

enum { NCU_MAX_COLUMNS = 1 << 14 };

struct ncu_column {
    guint index;
    bool adds_up, is_time, is_of_device, is_text;
    struct metric metric;
    char *name, *section, *printed_name, *printed_section;
};

/* The arrays go by a column's index. */
struct ncu_columns {
    GPtrArray *all;
    GPtrArray *printed_units;       /* as the file last gave them */
    double scales[NCU_MAX_COLUMNS]; /* from those units */
    guint places[NCU_MAX_COLUMNS];  /* of the latest values in their launch */
    bool is_full;
    GHashTable *by_key;
    GHashTable *name_uses; /* how many sections have a metric of each name */
    guint next;
};

/* Takes zeroed memory. */
void ncu_columns_init(struct ncu_columns *columns);
void ncu_columns_clear(struct ncu_columns *columns);

/* Adds the column on first use. `section` may be empty. NULL if there are too many. */
struct ncu_column *ncu_columns_get(struct ncu_columns *columns, const char *section, const char *name,
                                   const char *unit);

/* NULL if the file has no such counter, or label outside a section. */
const struct ncu_column *ncu_columns_find(const struct ncu_columns *columns, const char *name);

/* Unless it has a name. By the end of its first launch it is known whether another section has the same metric. */
void ncu_columns_name_metric(struct ncu_columns *columns, guint index);

/* The product, or NAN. 819.456 Kbyte is 819456 bytes, whatever the product's last bit. */
double ncu_scaled(double value, double scale);
