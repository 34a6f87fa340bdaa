/* The process's stream of GPU records. Collectors write to it through collector.h. */
#pragma once

/* False when the process is not being recorded. */
bool output_open(void);
