/* Where code is: the functions and source lines of a run, over all its processes, numbered from 0 as they are met. */
#pragma once

#include "cpu/interpret/image.h"

struct cpu_places;

/* Code with no symbol or no line belongs to a function or line that stands for all such code of its module. */
struct cpu_place {
    uint32_t function, line;
};

struct cpu_places *cpu_places_new(struct run *run);
void cpu_places_free(struct cpu_places *places);

/* Call before looking up addresses of another image. */
void cpu_places_use(struct cpu_places *places, const struct cpu_image *image);
struct cpu_place cpu_places_find(struct cpu_places *places, uint32_t module, uint64_t address);

/* The items, of kind "function" and "line", made on first use. */
item_id cpu_places_function_item(struct cpu_places *places, uint32_t number);
item_id cpu_places_line_item(struct cpu_places *places, uint32_t number);

/* An item of kind "object" for the allocations made at this place. */
item_id cpu_places_add_object(struct cpu_places *places, struct cpu_place place);
