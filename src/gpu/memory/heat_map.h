/* The series "touched_bytes": the distinct bytes that each launch touched in each range of addresses. */
#pragma once

#include "gpu/interpret/stream.h"

struct heat_map;

struct heat_map *heat_map_new(void);
void heat_map_free(struct heat_map *map);

/* Keeps an OBJECT_RECORD_HEAT for its launch. False if it is damaged. */
bool heat_map_read(struct heat_map *map, const struct record *record);

/* Adds a sample, from the last record of that context. */
void heat_map_add_launch(struct heat_map *map, const struct gpu_stream *stream, uint32_t context);
void heat_map_end_stream(struct heat_map *map);
void heat_map_store(struct heat_map *map, struct run *run);
