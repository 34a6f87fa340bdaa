/* PAPI's papi_sampling_cuda: its command line, on top of `record -p gpu-stalls --serialize`. */
#include "cli/papi.h"

#include <glib/gstdio.h>

#include "base/text.h"
#include "cli/profilers.h"
#include "gpu/stalls/papi.h"
#include "record/child.h"
#include "record/record.h"
#include "report/report.h"

enum { EXIT_BAD_USAGE = 255, SPARSEST = 5 };

/* For -s 0 (not set) and 1 to 5, a sample every 2^n cycles. */
static const int period_exponents[SPARSEST + 1] = {11, 7, 9, 11, 13, 15};

static const struct option_spec papi_options[] = {
    {"device", 'd', "DEVICE", "the CUDA device to sample; 0 by default"},
    {"sampling", 's', "0..5", "1 takes the most samples and 5, the default, the fewest; 0 is the same as 3"},
    {"help", 'h', NULL, "show this help"},
    {0},
};

static void print_usage(FILE *out)
{
    fputs("Usage: " PAPI_COMMAND " [-d DEVICE] [-s 0..5] PROGRAM [ARGS...]\n\n"
          "Prints the PC samples and stall reasons of each kernel launch, as PAPI's tool of this name does.\n\n",
          out);
    options_print(out, papi_options);
    fputs("\nExample:\n  " PAPI_COMMAND " -s 3 ./matmul\n", out);
}

static void set_option(json_t *options, const char *name, json_t *value)
{
    json_object_set_new(options, name, json_pack("[o]", value));
}

static int record_and_print(json_t *options, char **program)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *folder = g_dir_make_tmp("memlens-XXXXXX", &failure);
    if (!folder) {
        text_message("%s", failure->message);
        return EXIT_OWN_FAILURE;
    }
    set_option(options, "output", json_sprintf("%s/run.mlens", folder));
    papi_print_banner(stdout, "PAPI_SAMPLING_CUDA utility");

    struct error err;
    int status;
    struct run *run = record_program(profiler_find("gpu-stalls", &err), options, program, &status, &err);
    if (run) {
        json_auto_t *gaps = report_gaps(run);
        for (size_t i = 0; i < json_array_size(gaps); i++)
            text_message("%s", json_string_value(json_object_get(json_array_get(gaps, i), "reason")));
        g_unlink(run_path(run));
        run_close(run);
    } else {
        text_message("%s", err.text);
    }
    g_rmdir(folder);
    return status;
}

int papi_main(int argc, char **argv)
{
    struct error err = {"no program to run"};
    int first = argc;
    uint64_t device = 0;
    uint64_t sampling = SPARSEST;
    json_auto_t *given =
        options_parse((const struct option_spec *[]){papi_options, NULL}, argc, argv, true, &first, &err);
    if (given && options_given(given, "help")) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (!given || !options_number(given, "device", 0, G_MAXINT32, &device, &err) ||
        !options_number(given, "sampling", 0, SPARSEST, &sampling, &err) || first == argc) {
        text_message("%s", err.text);
        print_usage(stderr);
        return EXIT_BAD_USAGE;
    }

    json_auto_t *options = json_object();
    set_option(options, PAPI_OPTION, json_string(""));
    set_option(options, "serialize", json_string(""));
    set_option(options, "device", json_sprintf("%d", (int)device));
    set_option(options, "period", json_sprintf("%d", period_exponents[sampling]));
    return record_and_print(options, argv + first);
}
