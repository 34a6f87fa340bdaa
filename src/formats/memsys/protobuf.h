/*
 * MemSysExplorer's protobuf files, a piece at a time. A framed file's pieces are its messages. An older file is one
 * bare message, whose pieces are its top-level fields, each of which is a valid message by itself.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "formats/importer.h"

/* Whether the head's first piece is a message of this type that `is_plausible` accepts. */
bool memsys_protobuf_recognizes(const char *head, size_t size, const ProtobufCMessageDescriptor *type,
                                bool (*is_plausible)(const ProtobufCMessage *message));

typedef bool memsys_protobuf_visitor(void *context, const ProtobufCMessage *message, struct error *err);

/* A cut or damaged file keeps its whole pieces, and the run gets a gap. */
bool memsys_protobuf_read(struct import *import, struct input *in, const ProtobufCMessageDescriptor *type,
                          memsys_protobuf_visitor *visit, void *context, struct error *err);
