/* A PNG encoder for the viewer, where every zoom waits for one. With libpng and zlib at their quickest settings,
 * encoding took half of a zoom's time; ISA-L's deflate on rows that are filtered here takes a fraction of that. */
#include "figure/quick_png.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <string.h>

enum { PIXEL_BYTES = 3, BIT_DEPTH = 8, COLOR_TYPE_RGB = 2, FILTER_UP = 2, CHUNK_BYTES = 1 << 16 };

static void append_number(GByteArray *out, uint32_t number)
{
    uint32_t big_endian = GUINT32_TO_BE(number);
    g_byte_array_append(out, (const guint8 *)&big_endian, sizeof big_endian);
}

static void append_chunk(GByteArray *out, const char type[4], const guint8 *data, guint size)
{
    append_number(out, size);
    guint start = out->len;
    g_byte_array_append(out, (const guint8 *)type, 4);
    g_byte_array_append(out, data, size);
    append_number(out, crc32_gzip_refl(0, out->data + start, out->len - start));
}

/* In a figure most rows are much like the one above, and many equal it, so their differences are mostly zero. */
static void filter_row(const uint32_t *row, const uint32_t *above, size_t width, guint8 *filtered)
{
    *filtered++ = FILTER_UP;
    if (memcmp(row, above, width * sizeof *row) == 0) {
        memset(filtered, 0, width * PIXEL_BYTES);
        return;
    }
    for (size_t x = 0; x < width; x++) {
        *filtered++ = (guint8)((row[x] >> 16) - (above[x] >> 16));
        *filtered++ = (guint8)((row[x] >> 8) - (above[x] >> 8));
        *filtered++ = (guint8)(row[x] - above[x]);
    }
}

/* Feeds the stream, and appends a chunk whenever the buffer fills or the stream ends. */
static void deflate_row(struct isal_zstream *stream, guint8 *buffer, GByteArray *out)
{
    bool ended;
    do {
        isal_deflate(stream);
        ended = stream->internal_state.state == ZSTATE_END;
        if (stream->avail_out == 0 || ended) {
            append_chunk(out, "IDAT", buffer, CHUNK_BYTES - stream->avail_out);
            stream->next_out = buffer;
            stream->avail_out = CHUNK_BYTES;
        }
    } while (stream->end_of_stream ? !ended : stream->avail_in > 0);
}

void quick_png_write(cairo_surface_t *image, GByteArray *out)
{
    size_t width = (size_t)cairo_image_surface_get_width(image), height = (size_t)cairo_image_surface_get_height(image);
    g_byte_array_append(out, (const guint8 *)"\x89PNG\r\n\x1a\n", 8);
    g_autoptr(GByteArray) header = g_byte_array_new();
    append_number(header, (uint32_t)width);
    append_number(header, (uint32_t)height);
    g_byte_array_append(header, (const guint8[]){BIT_DEPTH, COLOR_TYPE_RGB, 0, 0, 0}, 5);
    append_chunk(out, "IHDR", header->data, header->len);

    g_autofree struct isal_zstream *stream = g_new(struct isal_zstream, 1);
    g_autofree guint8 *workspace = g_malloc(ISAL_DEF_LVL1_DEFAULT);
    g_autofree guint8 *buffer = g_malloc(CHUNK_BYTES);
    isal_deflate_init(stream);
    stream->gzip_flag = IGZIP_ZLIB;
    stream->level = 1;
    stream->level_buf = workspace;
    stream->level_buf_size = ISAL_DEF_LVL1_DEFAULT;
    stream->next_out = buffer;
    stream->avail_out = CHUNK_BYTES;

    g_autofree guint8 *filtered = g_malloc(1 + width * PIXEL_BYTES);
    g_autofree uint32_t *zeros = g_new0(uint32_t, width);
    const uint32_t *pixels = (const uint32_t *)cairo_image_surface_get_data(image);
    for (size_t y = 0; y < height; y++) {
        filter_row(pixels + y * width, y ? pixels + (y - 1) * width : zeros, width, filtered);
        stream->next_in = filtered;
        stream->avail_in = (uint32_t)(1 + width * PIXEL_BYTES);
        stream->end_of_stream = y + 1 == height;
        deflate_row(stream, buffer, out);
    }
    append_chunk(out, "IEND", (const guint8 *)"", 0);
}
