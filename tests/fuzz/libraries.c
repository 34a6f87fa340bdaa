/* Stand-ins that the linker puts between memlens and its libraries, with --wrap. */
#include <zstd.h>

#include "fuzz.h"

static bool damages_frames;

void damage_frames(bool wanted)
{
    damages_frames = wanted;
}

size_t __real_ZSTD_decompressDCtx(ZSTD_DCtx *context, void *to, size_t room, const void *from, size_t size);

/* Damage to a packed frame would only ever test zstd. */
size_t __wrap_ZSTD_decompressDCtx(ZSTD_DCtx *context, void *to, size_t room, const void *from, size_t size)
{
    enum { ONE_FRAME_IN = 3 };
    size_t unpacked = __real_ZSTD_decompressDCtx(context, to, room, from, size);
    if (damages_frames && !ZSTD_isError(unpacked) && choose(ONE_FRAME_IN) == 1)
        damage_field(to, unpacked);
    return unpacked;
}

/* ASan sees a read past the end of a file only if that is on the heap. A GBytes stands in for the mapping. */
GBytes *__wrap_g_mapped_file_new(const char *path, gboolean writable, GError **failure)
{
    g_autofree char *bytes = NULL;
    gsize size;
    return g_file_get_contents(path, &bytes, &size, failure) ? g_bytes_new(bytes, size) : NULL;
}

const char *__wrap_g_mapped_file_get_contents(GBytes *file)
{
    return g_bytes_get_data(file, NULL);
}

gsize __wrap_g_mapped_file_get_length(GBytes *file)
{
    return g_bytes_get_size(file);
}

GBytes *__wrap_g_mapped_file_get_bytes(GBytes *file)
{
    return g_bytes_ref(file);
}

void __wrap_g_mapped_file_unref(GBytes *file)
{
    g_bytes_unref(file);
}

/* Dropping pages of the heap would zero them. */
int __wrap_madvise(void *start, size_t size, int advice)
{
    return 0;
}
