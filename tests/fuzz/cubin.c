/* The cubin reader and rewriter run inside the profiled program, so whatever they are given they must answer. */
#include "fuzz.h"
#include "gpu/interpret/listing.h"
#include "gpu/sass/excerpt.h"
#include "gpu/sass/pointers.h"
#include "gpu/sass/rewrite.h"

enum { FEW_REGISTERS = 8, ALL_REGISTERS = 255 };

static bool locate(void *context, const char *name, uint64_t *address)
{
    *address = UINT64_C(0x7f0123456780);
    return true;
}

static const char *choose_kernel(const struct cubin *cubin)
{
    size_t symbol = choose(cubin->symbol_count);
    while (!(cubin_symbol(cubin, symbol).st_other & STO_CUDA_ENTRY) || !cubin_code_section(cubin, symbol))
        symbol = (symbol + 1) % cubin->symbol_count;
    return cubin_symbol_name(cubin, symbol);
}

/* Other kernels' sections would be cut away unread. */
static size_t choose_section(const struct cubin *cubin, const char *kernel)
{
    size_t section = choose(cubin->section_count);
    for (;; section = (section + 1) % cubin->section_count) {
        const char *name = cubin_section_name(cubin, section), *last = strrchr(name, '.');
        if (!last || !cubin_find_kernel(cubin, last + 1) || strcmp(last + 1, kernel) == 0)
            return section;
    }
}

static void damage_cubin(uint8_t *image, const struct cubin *whole, const char *kernel)
{
    enum { FILE_HEADER, SECTION_HEADER, KINDS = 5 };
    size_t section = choose_section(whole, kernel), kind = choose(KINDS);
    const Elf64_Shdr *header = &whole->sections[section];
    if (kind == FILE_HEADER)
        damage_field(image, sizeof(Elf64_Ehdr));
    else if (kind == SECTION_HEADER || !cubin_has_contents(header))
        damage_field(image + whole->header.e_shoff + section * sizeof *header, sizeof *header);
    else
        damage_field(image + header->sh_offset, header->sh_size);
}

static void rewrite(const uint8_t *image, size_t size, const char *kernel)
{
    struct cubin cubin;
    if (!cubin_open(&cubin, image, size))
        return;
    struct vector pointers = {0}, callees = {0}, excerpt = {0};
    pointers_list(&cubin, &pointers);
    VECTOR_EACH (struct function_pointer, pointer, &pointers)
        VECTOR_PUSH(&callees, struct function_address, pointer->function, pointer->offset + 1);
    struct rewrite_request request = {&cubin, kernel, ALL_SPACES, .original = {locate, NULL, &callees}};
    request.register_limit = choose(2) ? FEW_REGISTERS : ALL_REGISTERS;
    request.traces = choose(2);
    struct rewritten result;
    rewrite_may_signal(&cubin, kernel);
    if (!rewrite_kernel(&request, &result) && !result.refusal)
        g_error("a refusal has no reason");
    excerpt_write(&cubin, &result.functions, &excerpt);
    rewritten_free(&result);
    vector_free(&pointers);
    vector_free(&callees);
    vector_free(&excerpt);
    cubin_close(&cubin);
}

void fuzz_cubin(const char *sample)
{
    enum { ONE_CUT_IN = 32 };
    g_autoptr(GString) bytes = file_read(sample);
    struct cubin whole;
    if (!cubin_open(&whole, bytes->str, bytes->len))
        g_error("%s is no cubin", sample);
    const char *kernel = choose_kernel(&whole);
    g_autofree uint8_t *image = g_memdup2(bytes->str, bytes->len);
    do
        damage_cubin(image, &whole, kernel);
    while (choose_more());
    size_t size = choose(ONE_CUT_IN) == 1 ? 1 + choose(bytes->len) : bytes->len;
    image = g_realloc(image, size);

    rewrite(image, size, kernel);
    struct listings *listings = listings_new();
    const struct listing *listing = listings_add(listings, image, size, kernel);
    for (size_t offset = 0; offset < listing_bytes(listing); offset += LISTING_INSTRUCTION_BYTES)
        listing_user_place(listing, offset);
    listings_free(listings);
    cubin_close(&whole);
}
