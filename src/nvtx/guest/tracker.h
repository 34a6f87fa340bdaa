/* Which ranges each thread has open. All but tracker_current_path need the injector's lock. */
#pragma once

#include <pthread.h>

#include "nvtx/records.h"

extern pthread_mutex_t tracker_lock;

bool tracker_start(void);

/* `event` holds the domain and the attributes. A pushed range gives its depth in the domain, a started one its id. */
int tracker_push(struct nvtx_event_record *event, const char *text);
uint64_t tracker_begin(struct nvtx_event_record *event, const char *text);
void tracker_mark(struct nvtx_event_record *event, const char *text);

/* The depth of the range that ended, or -1 if the thread had none open in the domain. */
int tracker_pop(uint32_t domain);

/* Ignores an id that is not open. */
void tracker_end(uint64_t id);

uint32_t tracker_current_path(void);
