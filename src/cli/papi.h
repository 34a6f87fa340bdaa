#pragma once

#define PAPI_COMMAND "papi_sampling_cuda"

/* The command when it is run under that name. */
int papi_main(int argc, char **argv);
