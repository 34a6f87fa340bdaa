#pragma once

/* Whether a program could come to use CUDA: it links it, or is a script or an interpreter. */
bool gpu_program_may_use(const char *path);
