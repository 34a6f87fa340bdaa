/*
 * One harness for every parser. An input is not the file to parse but a list of choices: which sample to take, and how
 * to damage it. So any bytes at all get past the magic numbers and checksums, whether they come from a seeded generator
 * (seeded.c, in the tests) or from libFuzzer (the script `run`).
 *
 * MEMLENS_FUZZ_SAMPLES names one of the folders that samples.py makes, and that folder's name is the target's.
 */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* ---- harness.c */

/* A number below `count`, from the input. Once that is used up it is 0. */
uint32_t choose(size_t count);
#define CHOOSE_FROM(array) ((array)[choose(G_N_ELEMENTS(array))])

/* For loops that do one harm after another: mostly true, until the input is used up. */
bool choose_more(void);

/* The path of a sample of the named target. The caller frees it. */
char *choose_sample(const char *target);

GString *file_read(const char *path);
void file_write(const char *path, const GString *bytes);

/* Runs a command line in this process, in a scratch folder. A failure is allowed, and gives false. */
bool command_run(const char *const *words);
#define COMMAND(...) command_run((const char *[]){__VA_ARGS__, NULL})

/* Aborts unless the last command printed JSON. */
void command_check_json(void);

/* ---- damage.c */

int64_t choose_number(void);
const char *choose_word(void);

void damage_field(void *bytes, size_t size);
void damage_records(GString *bytes); /* also takes bytes of no known structure */
void damage_text(GString *text);
void damage_json(json_t *json);

/* ---- libraries.c */

/* Has some of the zstd frames that are unpacked from now on come out damaged, or none. */
void damage_frames(bool wanted);

/* ---- The targets */

void fuzz_bookmarks(const char *sample);
void fuzz_config(const char *sample);
void fuzz_cubin(const char *sample);
void fuzz_import(const char *sample);
void fuzz_options(const char *sample);
void fuzz_records(const char *sample);
void fuzz_request(const char *sample);
void fuzz_run(const char *sample);
void fuzz_symbols(const char *sample);
void fuzz_trace(const char *sample);
