#include "cpu/counters/encode.h"

#include <perfmon/pfmlib_perf_event.h>

bool counter_encode(const char *name, struct counter_encoding *encoding, struct error *err)
{
    struct perf_event_attr attr = {0};
    pfm_perf_encode_arg_t request = {.attr = &attr, .size = sizeof request};
    int status = pfm_initialize();
    if (status == PFM_SUCCESS)
        status = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);
    if (status != PFM_SUCCESS)
        return error_set(err,
                         "event '%s': %s. Use a generic name from `perf list`, a libpfm4 name, or a raw code "
                         "such as r01d1",
                         name, pfm_strerror(status));
    *encoding = (struct counter_encoding){attr.type, attr.config, attr.config1};
    return true;
}
