/* The output of PAPI's papi_sampling_cuda, from gpu-stalls's serialised samples. */
#pragma once

#include <stdio.h>

#include "gpu/stalls/stalls.h"

/* Not on `record`'s command line: cli/papi.c sets it. */
#define PAPI_OPTION "papi"

struct papi;

struct papi *papi_new(const struct stalls *stalls, FILE *out);
void papi_free(struct papi *papi);

/* A stream's records, which must stay valid until papi_print. */
void papi_add_kernel(struct papi *papi, const struct gpu_work_record *kernel);
void papi_add_batch(struct papi *papi, const struct gpu_stall_batch_record *batch,
                    const struct gpu_stall_setup_record *setup);
void papi_add_samples(struct papi *papi, const struct gpu_stall_batch_record *batch,
                      const struct stall_function *function, uint32_t offset, const double *counts);

/* Prints the launches added so far, in order, and forgets them. */
void papi_print(struct papi *papi, struct gpu_stream *stream);

void papi_print_banner(FILE *out, const char *title);

/* Writes sass_source_map.cubin for the first module, and sass_source_map.N.cubin for module N. */
void papi_save_module(const struct stall_module *module);
