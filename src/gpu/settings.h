/* The environment through which the command instructs the GPU guest library. */
#pragma once

#define GPU_COLLECTOR_VARIABLE "MEMLENS_GPU_COLLECTOR" /* the profiler's name */
#define GPU_CUPTI_VARIABLE "MEMLENS_CUPTI"             /* the libcupti to load if the program has none */

/* The launch filter */
#define GPU_KERNEL_VARIABLE "MEMLENS_GPU_KERNEL"
#define GPU_FIRST_LAUNCH_VARIABLE "MEMLENS_GPU_FIRST_LAUNCH"
#define GPU_END_LAUNCH_VARIABLE "MEMLENS_GPU_END_LAUNCH"
#define GPU_EVERY_VARIABLE "MEMLENS_GPU_EVERY"
#define GPU_WAIT_VARIABLE "MEMLENS_GPU_WAIT_FOR_START"
#define GPU_COLLECTIVES_VARIABLE "MEMLENS_GPU_COLLECTIVES"

#define GPU_METRICS_VARIABLE "MEMLENS_GPU_METRICS"      /* NVIDIA's metric names, separated by commas */
#define GPU_INTERVAL_VARIABLE "MEMLENS_GPU_INTERVAL_NS" /* gpu-timeline */
#define GPU_PERIOD_VARIABLE "MEMLENS_GPU_PERIOD"        /* gpu-stalls: a sample every 2^n cycles */
#define GPU_SERIALIZE_VARIABLE "MEMLENS_GPU_SERIALIZE"  /* gpu-stalls: samples by launch */
#define GPU_TRACE_VARIABLE "MEMLENS_GPU_TRACE"          /* gpu-stalls: kernel times too */
#define GPU_DEVICE_VARIABLE "MEMLENS_GPU_DEVICE"        /* gpu-stalls: this device only */

#define GPU_SPACES_VARIABLE "MEMLENS_GPU_SPACES"       /* gpu-memory: a mask by enum memory_space */
#define GPU_SANITIZER_VARIABLE "MEMLENS_GPU_SANITIZER" /* the library, set only for the sanitizer engine */
#define GPU_ACCESS_TRACE_VARIABLE "MEMLENS_GPU_ACCESS_TRACE"
#define GPU_FIRST_INSTRUCTION_VARIABLE "MEMLENS_GPU_FIRST_INSTRUCTION"
#define GPU_END_INSTRUCTION_VARIABLE "MEMLENS_GPU_END_INSTRUCTION"
#define GPU_KEEP_OCCUPANCY_VARIABLE "MEMLENS_GPU_KEEP_OCCUPANCY"

/* Both the command and the guest may have to say these. */
#define GPU_SANITIZER_FIX "install the CUDA toolkit or conda's cuda-sanitizer-api, or name it with --sanitizer"
#define GPU_COUNTERS_FIX \
    "run as root or with CAP_SYS_ADMIN, or have the nvidia module loaded with NVreg_RestrictProfilingToAdminUsers=0"
