#pragma once

/* From now on, a library that is already loaded leaves a problem in the records if it tries to subscribe to CUPTI. */
void rivals_watch(void);
