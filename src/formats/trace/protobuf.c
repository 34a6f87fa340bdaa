/* MemSysExplorer's memtrace_PID.pb. It has no sizes, and its hit_miss is always MISS. */
#include "formats/memsys/protobuf.h"
#include "formats/trace/trace.h"
#include "memory_trace.pb-c.h"

static bool has_event(const ProtobufCMessage *message)
{
    const MemoryTrace__MemoryTrace *events = (const void *)message;
    return events->n_events > 0 && events->events[0]->base.n_unknown_fields == 0 && events->events[0]->address != 0;
}

static bool recognizes(const char *head, size_t size)
{
    return memsys_protobuf_recognizes(head, size, &memory_trace__memory_trace__descriptor, has_event);
}

static bool add_events(void *trace, const ProtobufCMessage *message, struct error *err)
{
    const MemoryTrace__MemoryTrace *events = (const void *)message;
    for (size_t i = 0; i < events->n_events; i++) {
        const MemoryTrace__MemoryEvent *event = events->events[i];
        uint16_t kind = event->mem_op == MEMORY_TRACE__MEM_OP__WRITE ? TRACE_WRITE : TRACE_READ;
        trace_add(trace, &(struct trace_access){event->address, event->thread_id, 0, kind});
    }
    return true;
}

static bool read_protobuf(struct import *import, struct input *in, struct error *err)
{
    struct trace *trace = trace_new(import, err);
    bool ok =
        trace && memsys_protobuf_read(import, in, &memory_trace__memory_trace__descriptor, add_events, trace, err);
    return trace_finish(trace, in, ok, err);
}

const struct importer trace_protobuf_importer = {
    .name = "memsys-trace",
    .tool = "memsysexplorer-trace",
    .summary = "MemSysExplorer's memtrace_*.pb",
    .role = IMPORT_ONE,
    .options = trace_options,
    .recognizes = recognizes,
    .read = read_protobuf,
};
