/* What gpu-memory's collector says of allocations, and of the addresses that each launch touched. */
#pragma once

#include "gpu/records.h"

enum object_record_type {
    OBJECT_RECORD_BINARY = GPU_RECORD_FIRST_OF_MEMORY_PROFILER + 32,
    OBJECT_RECORD_STACK,
    OBJECT_RECORD_BIRTH,
    OBJECT_RECORD_CENSUS,
    OBJECT_RECORD_COPIED,
    OBJECT_RECORD_USES,     /* an array of struct object_use; any may have been recorded before */
    OBJECT_RECORD_EXPORTED, /* a uint64_t: the object that was offered to other processes */
    OBJECT_RECORD_UNSEEN,   /* empty: work ran that the filter left out, so untouched memory may have been touched */
    OBJECT_RECORD_HEAT,
};

/* An executable or a library. Tail: its path. */
struct object_binary_record {
    uint32_t binary, padding;
    uint64_t stamp; /* cpu_file_stamp */
};

struct object_frame {
    uint32_t binary, padding;
    uint64_t offset, address; /* of the call: in the file, and as the file's symbols count */
};

/* Tail: some struct object_frame, innermost first. */
struct object_stack_record {
    uint32_t stack, padding;
};

enum object_kind {
    OBJECT_DEVICE,
    OBJECT_PITCHED,
    OBJECT_MANAGED,
    OBJECT_PINNED,
    OBJECT_REGISTERED,
    OBJECT_MAPPED,
    OBJECT_IMPORTED,
    OBJECT_POOL,     /* pages that a stream-ordered pool handed out for the first time */
    OBJECT_VARIABLE, /* in global memory */
    OBJECT_SYMBOL,   /* a variable that the host asked for, which may be a __constant__ one */
    OBJECT_KIND_COUNT,
};

/* Tail: a variable's name, or an empty one. An OBJECT_SYMBOL may be born again as an OBJECT_VARIABLE. */
struct object_birth_record {
    uint64_t address, bytes;
    uint32_t object; /* from 1, and never used again */
    uint32_t kind, device;
    uint32_t stack; /* 0 if unknown */
};

/* What one context has done to an object so far, in bytes. There is none until it does something. */
struct object_census_record {
    uint32_t object, context;
    uint64_t touched, read, written;
};

enum object_direction { OBJECT_READ, OBJECT_WRITE, OBJECT_DIRECTIONS };

/* Bytes that copies and memsets have moved so far. */
struct object_copied_record {
    uint32_t object, padding;
    uint64_t bytes[OBJECT_DIRECTIONS];
};

struct object_use {
    uint32_t object, kernel, direction;
};

/* Comes before its launch's record, with no other of that context between them. Tail: some struct heat_cell. */
struct object_heat_record {
    uint32_t context;
    uint32_t padding;
    uint64_t unplaced_sectors; /* for which there was no cell */
};

/* The distinct sectors that a launch touched in 2^shift bytes. */
struct heat_cell {
    uint64_t address;
    uint32_t shift, sectors;
};
