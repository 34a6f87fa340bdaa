/* Finds where a module's separately compiled functions are: see gpu/sass/pointers.h. */
#pragma once

#include "gpu/collect/memory/modules.h"

/* Fills the module's `callees`, once. Its context is current. `untouched` says that the program cannot yet have changed
 * its variables. */
void callees_read(struct module *module, bool untouched);
