/* What the NVTX injector writes, one stream for each process. A definition precedes every use of its id. */
#pragma once

#include <stdint.h>

#define NVTX_STREAM "nvtx"

/* With this variable set the program is running again, for --time or --repeat. Its work is shared out by path as
 * before, but spans and marks are the first run's, so this other stream has none. */
#define NVTX_RERUN_VARIABLE "MEMLENS_RERUN"
#define NVTX_RERUN_STREAM "nvtx-rerun"

enum nvtx_record_type {
    NVTX_RECORD_DOMAIN = 1, /* nvtx_label_record and the name; domain 0, the default one, has none */
    NVTX_RECORD_NAME,       /* nvtx_label_record and what the ranges of one group are called */
    NVTX_RECORD_CATEGORY,   /* nvtx_label_record and the name */
    NVTX_RECORD_THREAD,     /* nvtx_label_record, with the thread's id, and the name */
    NVTX_RECORD_PATH,
    NVTX_RECORD_BEGIN, /* nvtx_event_record and the text, which is empty if it is the group's name */
    NVTX_RECORD_END,
    NVTX_RECORD_MARK, /* nvtx_event_record and the text */
};

struct nvtx_label_record {
    uint32_t id, domain;
};

/* Path `path` is path `parent` with one more range inside it. */
struct nvtx_path_record {
    uint32_t path, parent, name;
};

enum nvtx_payload_kind { NVTX_PAYLOAD_NONE, NVTX_PAYLOAD_UNSIGNED, NVTX_PAYLOAD_SIGNED, NVTX_PAYLOAD_REAL };

struct nvtx_event_record {
    uint64_t time_ns;
    uint64_t range; /* 0 for a mark, like `name` */
    union {
        uint64_t unsigned_value;
        int64_t signed_value;
        double real_value;
    } payload;
    uint32_t thread, domain, name;
    uint32_t category; /* 0 for none */
    uint32_t argb;
    uint16_t has_color, payload_kind;
};

struct nvtx_end_record {
    uint64_t time_ns, range;
};
