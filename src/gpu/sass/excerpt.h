/* Just enough of a cubin to list some of its functions. A library's cubin is often a thousand times that. */
#pragma once

#include "gpu/sass/cubin.h"
#include "gpu/sass/vector.h"

/* Whether an excerpt would lose the cubin's source lines. */
bool excerpt_loses_lines(const struct cubin *cubin);

/* `names` holds const char *. The image has a symbol and a code section for each, and cannot be loaded. */
void excerpt_write(const struct cubin *cubin, const struct vector *names, struct vector *image);
