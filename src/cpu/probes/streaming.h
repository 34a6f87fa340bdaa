/*
 * A thread's stream and the consumers that drain it. While the stream is on, the thread's base is its cursor.
 *
 * The probes' own consumers may leave out any function but `drain`. With no `thread_start`, a thread's state is its
 * struct probe_thread.
 */
#pragma once

#include "cpu/probes/measure.h"

/* Starts the consumers that the control file asks for. */
void streaming_start(void);
/* Turns the stream on, if it is not, to charge accesses to NVTX ranges. Needs the measure's lock. */
void streaming_follow_ranges(void);

/* Gives the thread its state in any consumer that is new to it. Returns whether the stream is on. */
bool streaming_attach(struct thread *thread, const struct thread *parent);
void streaming_detach(struct thread *thread);

/* These do nothing if the stream is off. */
void streaming_event(struct thread *thread, enum stream_event type, uint64_t argument, const void *payload,
                     size_t words);
void streaming_drain(struct thread *thread);

/* The process is about to end: drains what other threads have made so far, and takes no more of theirs until
 * streaming_resume_others. Needs the measure's lock. */
void streaming_halt_others(struct thread *thread);
void streaming_resume_others(struct thread *thread);

/* Adds the consumers' results to the state. */
void streaming_save(struct thread *thread, struct output *state, bool last);

/* consumers.c: the consumer that the command can ask for by this name, or NULL. */
const struct stream_consumer *consumers_find(const char *name);

extern const struct stream_consumer detail_consumer, ranges_consumer, reuse_consumer, trace_consumer;
