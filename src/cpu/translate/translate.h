/* Turning a block of the program's code into a block of the cache. All of this needs the cache's lock. */
#pragma once

#include "cpu/translate/thread.h"

/*
 * The block at the thread's pc, translated if need be. `indirect` says that an indirect branch leads there. If the code
 * cannot be fetched, a fault is raised for the thread and the result is NO_BLOCK.
 */
uint32_t translate_find(struct thread *thread, bool indirect);

/* The same for one use, ending after at most `limit` instructions. */
uint32_t translate_once(struct thread *thread, unsigned limit);
