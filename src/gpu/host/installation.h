/* What this machine has of NVIDIA's software. */
#pragma once

#include <stdio.h>

#include "base/error.h"

#define GPU_GUEST_LIBRARY "lib/memlens/libmemlens-gpu.so"

/* Whether there is a GPU, a driver for CUDA 12 or later, and memlens's own GPU library. Does not start the driver. */
bool gpu_check(struct error *err);

/* The newest CUDA that the driver supports, such as 13, or 0 if there is no driver. */
int gpu_driver_major(void);

/*
 * The libcupti for a program that has not loaded its own: the newest up to CUDA `newest_major`, in the program's own
 * environment (`program` may be NULL), then in toolkits, conda and pip. NULL if there is none. The caller frees it.
 */
char *gpu_find_cupti(const char *program, int newest_major);

/* Likewise the Compute Sanitizer API's library, of any version. */
char *gpu_find_sanitizer(const char *program);

/* The compute capability of each GPU, such as 90. Returns how many, or 0 if the driver's NVML will not say. */
size_t gpu_architectures(unsigned *architectures, size_t limit);

/* nvdisasm, or NULL. The caller frees it. */
char *gpu_find_nvdisasm(void);

/* Lines for `doctor`: the libraries and nvdisasm that would be used, and whether this user may read counters. */
void gpu_print_diagnosis(FILE *out);
