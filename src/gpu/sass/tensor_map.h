/* What a bulk or tensor copy touches. Valid C and CUDA: the fold marks it, and a trace's reader lists it.
 *
 * A `map` is the words of a CUtensorMap, as cuTensorMapEncodeTiled and cuTensorMapEncodeIm2col lay it out for sm_90. A
 * *row* is a run of elements along dimension 0. */
#pragma once

#include "gpu/sass/layout.h"

#ifdef __CUDACC__
#define TENSOR_FUNCTION __device__ inline
#else
#define TENSOR_FUNCTION static inline
#endif

TENSOR_FUNCTION unsigned bulk_copy_bytes(const struct probe_copy *copy)
{
    return (uint16_t)copy->operands[0] * 16U;
}

TENSOR_FUNCTION unsigned tensor_field(const uint32_t *map, unsigned word, unsigned first, unsigned bits)
{
    return map[word] >> first & ((1U << bits) - 1);
}

TENSOR_FUNCTION uint64_t tensor_base(const uint32_t *map)
{
    return (uint64_t)map[1] << 32 | map[0];
}

TENSOR_FUNCTION unsigned tensor_rank(const uint32_t *map)
{
    return tensor_field(map, 2, 4, 3) + 1;
}

/* 0 for a type that is not known. */
TENSOR_FUNCTION unsigned tensor_element_bytes(const uint32_t *map)
{
    const uint64_t bytes_by_type = 0x28442884421; /* a hex digit each, from the right */
    return bytes_by_type >> 4 * tensor_field(map, 2, 7, 4) & 0xf;
}

/* What follows holds only for such a map. */
TENSOR_FUNCTION bool tensor_is_understood(const uint32_t *map)
{
    bool interleaved = tensor_field(map, 2, 11, 2);
    return !interleaved && tensor_element_bytes(map) && tensor_rank(map) <= TENSOR_MAX_RANK;
}

/* In bytes, for a dimension from 1. */
TENSOR_FUNCTION uint64_t tensor_stride(const uint32_t *map, unsigned dimension)
{
    return ((uint64_t)tensor_field(map, 7, 4 * (dimension - 1), 4) << 32 | map[2 + dimension]) * 16;
}

TENSOR_FUNCTION int64_t tensor_size(const uint32_t *map, unsigned dimension)
{
    return (int64_t)map[8 + dimension] + 1;
}

TENSOR_FUNCTION unsigned tensor_step(const uint32_t *map, unsigned dimension)
{
    return tensor_field(map, 13, 3 * dimension, 3) + 1;
}

TENSOR_FUNCTION unsigned tensor_box(const uint32_t *map, unsigned dimension)
{
    return (dimension ? tensor_field(map, 14, 8 * (dimension - 1), 8) : tensor_field(map, 13, 24, 8)) + 1;
}

/* im2col packs a value for each spatial dimension, from 1, into 16 bits. */
TENSOR_FUNCTION unsigned tensor_spatial_bits(const uint32_t *map)
{
    return 16 / (tensor_rank(map) - 2);
}

TENSOR_FUNCTION int tensor_corner(const uint32_t *map, unsigned dimension, bool upper)
{
    unsigned bits = tensor_spatial_bits(map), sign = 1U << (bits - 1);
    return (int)(tensor_field(map, 14, 16 * upper + bits * (dimension - 1), bits) ^ sign) - (int)sign;
}

TENSOR_FUNCTION unsigned tensor_steps_in(int64_t amount, unsigned step)
{
    return (unsigned)((amount + step - 1) / step);
}

TENSOR_FUNCTION unsigned tensor_rows(const struct probe_copy *copy)
{
    unsigned rows = copy->form == COPY_IM2COL ? tensor_field(copy->map, 15, 0, 10) + 1 : 1;
    for (unsigned d = 1; copy->form == COPY_TILE && d < tensor_rank(copy->map); d++)
        rows *= tensor_steps_in(tensor_box(copy->map, d), tensor_step(copy->map, d));
    return rows;
}

TENSOR_FUNCTION int64_t tensor_first_element(const struct probe_copy *copy)
{
    return copy->operands[0] > 0 ? copy->operands[0] : 0;
}

/* Of the part of each row that is in bounds. */
TENSOR_FUNCTION unsigned tensor_row_bytes(const struct probe_copy *copy)
{
    int64_t first = tensor_first_element(copy), end = (int64_t)copy->operands[0] + tensor_box(copy->map, 0);
    end = end < tensor_size(copy->map, 0) ? end : tensor_size(copy->map, 0);
    return first < end ? (unsigned)(end - first) * tensor_element_bytes(copy->map) : 0;
}

/* Sets the address of that part, or returns false if the row lies outside the tensor. An im2col copy takes its rows
 * from a walk through the map's bounding box, which starts at the copy's coordinates and goes on into the next image.
 */
TENSOR_FUNCTION bool tensor_locate_row(const struct probe_copy *copy, unsigned row, uint64_t *address)
{
    const uint32_t *map = copy->map;
    *address = tensor_base(map) + (uint64_t)tensor_first_element(copy) * tensor_element_bytes(map);
    for (unsigned d = 1; d < tensor_rank(map); d++) {
        int64_t position = copy->operands[d], step = tensor_step(map, d);
        if (copy->form == COPY_TILE) {
            unsigned count = tensor_steps_in(tensor_box(map, d), (unsigned)step);
            position += row % count * step;
            row /= count;
        } else if (d + 1 < tensor_rank(map)) {
            int64_t start = tensor_corner(map, d, false), end = tensor_size(map, d) + tensor_corner(map, d, true);
            unsigned before_wrap = tensor_steps_in(end - position, (unsigned)step);
            unsigned per_wrap = tensor_steps_in(end - start, (unsigned)step), bits = tensor_spatial_bits(map);
            per_wrap += !per_wrap;
            position = row < before_wrap ? position + row * step : start + (row - before_wrap) % per_wrap * step;
            row = row < before_wrap ? 0 : 1 + (row - before_wrap) / per_wrap;
            position += (unsigned)copy->operands[TENSOR_MAX_RANK] >> bits * (d - 1) & ((1U << bits) - 1);
        } else {
            position += row * step;
        }
        if (position < 0 || position >= tensor_size(map, d))
            return false;
        *address += (uint64_t)position * tensor_stride(map, d);
    }
    return true;
}
