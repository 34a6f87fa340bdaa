/* Where a recording takes place: the run file's name, and beside it the records folder, which one recording claims. */
#pragma once

#include <jansson.h>

#include "base/error.h"

#define RECORDING_SUFFIX ".records"

struct workplace {
    char *run;    /* as the user would name it */
    char *folder; /* absolute */

    /* The program reaches the folder through this link, whose name is new each time. A process that outlives the
     * recording thus cannot add to these records, or to those of the next recording of that name. */
    char *entrance;
    int claim;
};

/* Takes the name that -o gives, or the first free one made from the program's. */
bool workplace_open(struct workplace *place, const json_t *options, const char *program, struct error *err);

void workplace_shut_entrance(const struct workplace *place);
void workplace_close(struct workplace *place, bool keep_records);
