/* The instructions that tell a binary translator what the injector is doing. See nvtx/hooks.h. */
#pragma once

#include "nvtx/hooks.h"

#define MARKER(marker) __asm__ volatile(".byte 0x0f, 0x1f, 0x80\n.long %c0" : : "i"(marker) : "memory")

static inline void marker_switch(uint32_t thread, uint32_t path)
{
    __asm__ volatile(".byte 0x0f, 0x1f, 0x80\n.long %c0"
                     :
                     : "i"(NVTX_MARKER_SWITCH), "D"(thread), "S"(path)
                     : "memory");
}
