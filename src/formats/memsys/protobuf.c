#include "formats/memsys/protobuf.h"

#include <inttypes.h>
#include <string.h>

enum { FRAME_HEAD_BYTES = 4, FIELD_HEAD_MAX_BYTES = 5, WIRE_TYPE_MASK = 7 };

struct piece {
    size_t skip, size; /* the message is `size` bytes, after `skip` others */
};

static bool find_piece(const uint8_t *bytes, size_t size, bool is_framed, struct piece *piece)
{
    if (is_framed) {
        uint32_t length = 0;
        memcpy(&length, bytes, MIN(size, sizeof length));
        *piece = (struct piece){FRAME_HEAD_BYTES, GUINT32_FROM_LE(length)};
        return size >= FRAME_HEAD_BYTES && piece->size < INPUT_MAX_PIECE_BYTES;
    }
    size_t length = 0;
    for (size_t at = 1; at < MIN(size, FIELD_HEAD_MAX_BYTES); at++) {
        length |= (size_t)(bytes[at] & 0x7f) << (7 * (at - 1));
        if (bytes[at] < 0x80) {
            *piece = (struct piece){0, at + 1 + length};
            return (bytes[0] & WIRE_TYPE_MASK) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED &&
                   length < INPUT_MAX_PIECE_BYTES / 2;
        }
    }
    return false;
}

static ProtobufCMessage *unpack_first(const char *head, size_t size, const ProtobufCMessageDescriptor *type,
                                      bool is_framed)
{
    const uint8_t *bytes = (const uint8_t *)head;
    struct piece piece;
    if (!find_piece(bytes, size, is_framed, &piece) || piece.size == 0 || piece.skip + piece.size > size)
        return NULL;
    ProtobufCMessage *message = protobuf_c_message_unpack(type, NULL, piece.size, bytes + piece.skip);
    if (message && message->n_unknown_fields > 0)
        protobuf_c_message_free_unpacked(g_steal_pointer(&message), NULL);
    return message;
}

bool memsys_protobuf_recognizes(const char *head, size_t size, const ProtobufCMessageDescriptor *type,
                                bool (*is_plausible)(const ProtobufCMessage *message))
{
    ProtobufCMessage *message = unpack_first(head, size, type, true);
    if (!message)
        message = unpack_first(head, size, type, false);
    bool is_ours = message && is_plausible(message);
    protobuf_c_message_free_unpacked(message, NULL);
    return is_ours;
}

bool memsys_protobuf_read(struct import *import, struct input *in, const ProtobufCMessageDescriptor *type,
                          memsys_protobuf_visitor *visit, void *context, struct error *err)
{
    size_t size;
    const char *head = input_peek(in, &size);
    ProtobufCMessage *first = unpack_first(head, size, type, true);
    bool is_framed = first != NULL;
    protobuf_c_message_free_unpacked(first, NULL);

    int64_t offset = 0;
    for (const uint8_t *bytes; (bytes = input_peek_bytes(in, FIELD_HEAD_MAX_BYTES, &size)) && size > 0;) {
        struct piece piece;
        bytes = find_piece(bytes, size, is_framed, &piece) ? input_take(in, piece.skip + piece.size) : NULL;
        ProtobufCMessage *message =
            bytes ? protobuf_c_message_unpack(type, NULL, piece.size, bytes + piece.skip) : NULL;
        if (!message) {
            run_add_gap(import->run, RUN_TOTALS, 0, "the rest of %s, which is cut or damaged at byte %" PRId64,
                        input_path(in), offset);
            break;
        }
        bool ok = visit(context, message, err);
        protobuf_c_message_free_unpacked(message, NULL);
        if (!ok)
            return false;
        offset += (int64_t)(piece.skip + piece.size);
    }
    return true;
}
