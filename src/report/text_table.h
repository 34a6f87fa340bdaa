#pragma once

#include "report/report.h"

/* Prints the heaviest rows of one kind as aligned columns. A row with a gap is marked with an asterisk. */
bool text_table_print(FILE *out, struct run *run, const char *kind, const struct report_request *request,
                      struct error *err);
