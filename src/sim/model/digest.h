/*
 * What is needed to search one set of up to 16 ways, in one line of the host's cache: a 16-bit hash of each way's line,
 * which two vector comparisons check at once, and the ways' order of use as a list of nibbles.
 */
#pragma once

#include <emmintrin.h>

#include "sim/model/support.h"

enum { DIGEST_WAYS = 16, DIGEST_WAY_BITS = 4 };

constexpr uint64_t DIGEST_NIBBLES = 0x1111111111111111;
constexpr uint64_t DIGEST_FIRST_ORDER = 0xfedcba9876543210;

struct digest {
    alignas(64) uint16_t hashes[DIGEST_WAYS];
    uint64_t order; /* the latest way lowest, XOR the first order, so that zeros are a valid digest */
};

/* Never 0, which ways that were never used have. */
SIM_INLINE uint32_t digest_hash(uint64_t line)
{
    return (uint32_t)(line * SIM_HASH_FACTOR >> 48) | 1;
}

SIM_INLINE void digest_set(struct digest *digest, unsigned way, uint64_t line)
{
    digest->hashes[way] = (uint16_t)digest_hash(line);
}

/* A bit for each way that may hold the line. */
SIM_INLINE unsigned digest_candidates(const struct digest *digest, uint64_t line)
{
    const __m128i *hashes = (const __m128i *)digest->hashes,
                  wanted = _mm_set1_epi32((int)(digest_hash(line) * 0x10001));
    return (unsigned)_mm_movemask_epi8(
        _mm_packs_epi16(_mm_cmpeq_epi16(hashes[0], wanted), _mm_cmpeq_epi16(hashes[1], wanted)));
}

SIM_INLINE unsigned digest_way_at(const struct digest *digest, unsigned rank)
{
    return (digest->order ^ DIGEST_FIRST_ORDER) >> rank * DIGEST_WAY_BITS & (DIGEST_WAYS - 1);
}

/* The bits of the order up to and including the way's nibble, which is the one that the XOR makes zero. */
SIM_INLINE uint64_t digest_bits_through(uint64_t order, unsigned way)
{
    uint64_t differences = order ^ way * DIGEST_NIBBLES;
    uint64_t zeros = (differences - DIGEST_NIBBLES) & ~differences & DIGEST_NIBBLES << (DIGEST_WAY_BITS - 1);
    return zeros ^ (zeros - 1);
}

SIM_INLINE void digest_promote(struct digest *digest, unsigned way)
{
    uint64_t order = digest->order ^ DIGEST_FIRST_ORDER, moved = digest_bits_through(order, way);
    digest->order = ((order & ~moved) | (order << DIGEST_WAY_BITS & moved) | way) ^ DIGEST_FIRST_ORDER;
}

/* Makes it the last of the set's `ways`. */
static inline void digest_demote(struct digest *digest, unsigned way, unsigned ways)
{
    uint64_t order = digest->order ^ DIGEST_FIRST_ORDER;
    unsigned last = (ways - 1) * DIGEST_WAY_BITS;
    uint64_t moved = ~(digest_bits_through(order, way) >> DIGEST_WAY_BITS) & ((UINT64_C(1) << last) - 1);
    order = (order & ~moved & ~((uint64_t)(DIGEST_WAYS - 1) << last)) | (order >> DIGEST_WAY_BITS & moved);
    digest->order = (order | (uint64_t)way << last) ^ DIGEST_FIRST_ORDER;
}
