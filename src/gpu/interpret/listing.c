#include "gpu/interpret/listing.h"

#include <gelf.h>
#include <inttypes.h>
#include <string.h>

#include "gpu/interpret/disassembler.h"

enum {
    FIRST_ABI_WITH_SHIFTED_ARCHITECTURE = 8, /* CUDA 13's, where it is the second byte of the flags and not the first */
    ARCHITECTURE_MASK = 0xff,
    MAX_INLINED_CALLS = 32,
};

struct listing {
    struct sass_code code; /* first, as the disassembler takes the list of listings for one of these */
    size_t count;
    const struct source_place **places; /* one for each instruction */
    GPtrArray *rows;
};

struct listings {
    GPtrArray *all;
    GHashTable *images; /* by the address of the cubin */
};

/* A cubin with its indexes, which spare each of thousands of functions a search of the whole. */
struct image {
    Elf *elf;
    Elf_Data *symbols, *lines, *line_relocations;
    size_t symbol_names;
    bool has_addends;
    GHashTable *functions; /* name -> GElf_Sym */
    GHashTable *sequences; /* section of code -> GArray of struct sequence */
};

/* Where some rows of the line table start, and the address in their section that they count from. */
struct sequence {
    uint64_t offset, address;
};

static void image_free(void *data)
{
    struct image *image = data;
    g_hash_table_unref(image->functions);
    g_hash_table_unref(image->sequences);
    elf_end(image->elf);
    g_free(image);
}

static void listing_free(void *data)
{
    struct listing *listing = data;
    for (size_t i = 0; i < listing->count; i++)
        g_free(listing->code.texts[i]);
    g_free(listing->code.texts);
    g_bytes_unref(listing->code.bytes);
    g_free(listing->places);
    g_ptr_array_unref(listing->rows);
    g_free(listing);
}

struct listings *listings_new(void)
{
    elf_version(EV_CURRENT);
    struct listings *listings = g_new(struct listings, 1);
    listings->all = g_ptr_array_new_with_free_func(listing_free);
    listings->images = g_hash_table_new_full(NULL, NULL, NULL, image_free);
    return listings;
}

void listings_free(struct listings *listings)
{
    g_ptr_array_unref(listings->all);
    g_hash_table_unref(listings->images);
    g_free(listings);
}

void listings_forget_cubins(struct listings *listings)
{
    g_hash_table_remove_all(listings->images);
}

static void find_sections(struct image *image)
{
    size_t names;
    if (elf_getshdrstrndx(image->elf, &names) != 0)
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(image->elf, names, header.sh_name) : NULL;
        if (!name)
            continue;
        if (header.sh_type == SHT_SYMTAB) {
            image->symbols = elf_getdata(section, NULL);
            image->symbol_names = header.sh_link;
        } else if (strcmp(name, ".debug_line") == 0) {
            image->lines = elf_getdata(section, NULL);
        } else if ((strcmp(name, ".rela.debug_line") == 0 || strcmp(name, ".rel.debug_line") == 0) && header.sh_size) {
            image->line_relocations = elf_getdata(section, NULL);
            image->has_addends = header.sh_type == SHT_RELA;
        }
    }
}

static void find_functions(const struct image *image)
{
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(image->symbols, i, &symbol); i++) {
        char *name = GELF_ST_TYPE(symbol.st_info) == STT_FUNC
                         ? elf_strptr(image->elf, image->symbol_names, symbol.st_name)
                         : NULL;
        if (name && symbol.st_shndx != SHN_UNDEF && !g_hash_table_contains(image->functions, name))
            g_hash_table_insert(image->functions, name, g_memdup2(&symbol, sizeof symbol));
    }
}

static bool read_relocation(const struct image *image, int index, GElf_Rela *relocation)
{
    GElf_Rel plain;
    if (image->has_addends)
        return gelf_getrela(image->line_relocations, index, relocation) != NULL;
    if (!gelf_getrel(image->line_relocations, index, &plain))
        return false;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}

static void find_sequences(const struct image *image)
{
    GElf_Rela relocation;
    for (int i = 0; image->lines && image->lines->d_buf && read_relocation(image, i, &relocation); i++) {
        GElf_Sym target;
        if (!gelf_getsym(image->symbols, (int)GELF_R_SYM(relocation.r_info), &target))
            continue;
        GArray *list = g_hash_table_lookup(image->sequences, GUINT_TO_POINTER(target.st_shndx));
        if (!list) {
            list = g_array_new(FALSE, FALSE, sizeof(struct sequence));
            g_hash_table_insert(image->sequences, GUINT_TO_POINTER(target.st_shndx), list);
        }
        struct sequence sequence = {relocation.r_offset, target.st_value + (uint64_t)relocation.r_addend};
        g_array_append_val(list, sequence);
    }
}

static struct image *image_new(const void *cubin, size_t bytes)
{
    struct image *image = g_new(struct image, 1);
    *image = (struct image){
        .elf = elf_memory((char *)cubin, bytes),
        .functions = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
        .sequences = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
    };
    find_sections(image);
    find_functions(image);
    find_sequences(image);
    return image;
}

/* Of several rows at one offset, the last is the innermost. */
static void spread_rows(struct listing *listing)
{
    for (guint i = 0; i < listing->rows->len; i++) {
        const struct line_row *row = listing->rows->pdata[i];
        if (row->place.file && row->offset / LISTING_INSTRUCTION_BYTES < listing->count)
            listing->places[row->offset / LISTING_INSTRUCTION_BYTES] = &row->place;
    }
    for (size_t i = 1; i < listing->count; i++)
        if (!listing->places[i])
            listing->places[i] = listing->places[i - 1];
}

static void read_lines(struct listing *listing, const struct image *image, const GElf_Sym *function)
{
    const GArray *list = g_hash_table_lookup(image->sequences, GUINT_TO_POINTER(function->st_shndx));
    for (guint i = 0; list && i < list->len; i++) {
        const struct sequence *sequence = &g_array_index(list, struct sequence, i);
        line_table_read(image->lines->d_buf, image->lines->d_size, sequence->offset,
                        sequence->address - function->st_value, listing->rows);
    }
    spread_rows(listing);
}

static struct listing *read_function(const struct image *image, const char *name)
{
    GElf_Ehdr header;
    const GElf_Sym *function = g_hash_table_lookup(image->functions, name);
    if (!function || !gelf_getehdr(image->elf, &header))
        return NULL;
    Elf_Data *text = elf_getdata(elf_getscn(image->elf, function->st_shndx), NULL);
    if (!text || !text->d_buf || function->st_value > text->d_size)
        return NULL;

    /* To the section's end, for a kernel's private copies of the functions that it calls lie after it. */
    size_t count = (text->d_size - function->st_value) / LISTING_INSTRUCTION_BYTES;
    bool shifted = header.e_ident[EI_ABIVERSION] >= FIRST_ABI_WITH_SHIFTED_ARCHITECTURE;
    struct listing *listing = g_new(struct listing, 1);
    *listing = (struct listing){
        .code.architecture = (shifted ? header.e_flags >> CHAR_BIT : header.e_flags) & ARCHITECTURE_MASK,
        .code.bytes = g_bytes_new((char *)text->d_buf + function->st_value, count * LISTING_INSTRUCTION_BYTES),
        .code.texts = g_new0(char *, count),
        .count = count,
        .places = g_new0(const struct source_place *, count),
        .rows = g_ptr_array_new_with_free_func(g_free),
    };
    read_lines(listing, image, function);
    return listing;
}

struct listing *listings_add(struct listings *listings, const void *cubin, size_t cubin_bytes, const char *function)
{
    struct image *image = g_hash_table_lookup(listings->images, cubin);
    if (!image)
        g_hash_table_insert(listings->images, (void *)cubin, image = image_new(cubin, cubin_bytes));
    struct listing *listing = read_function(image, function);
    if (listing)
        g_ptr_array_add(listings->all, listing);
    return listing;
}

bool listings_disassemble(struct listings *listings, struct error *err)
{
    return disassembler_run(listings->all, err);
}

size_t listing_bytes(const struct listing *listing)
{
    return listing ? listing->count * LISTING_INSTRUCTION_BYTES : 0;
}

const char *listing_text(const struct listing *listing, uint64_t offset)
{
    return listing && offset < listing_bytes(listing) ? listing->code.texts[offset / LISTING_INSTRUCTION_BYTES] : NULL;
}

const struct source_place *listing_place(const struct listing *listing, uint64_t offset)
{
    return listing && offset < listing_bytes(listing) ? listing->places[offset / LISTING_INSTRUCTION_BYTES] : NULL;
}

static bool is_system_header(const char *file)
{
    static const char *const patterns[] = {"*/targets/*-linux/include/*", "*/cuda/*include/*", "*/cuda-1*/include/*",
                                           "*/nvidia/cu*/include/*", "/usr/include/*"};
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        if (g_pattern_match_simple(patterns[i], file))
            return true;
    return false;
}

const struct source_place *listing_user_place(const struct listing *listing, uint64_t offset)
{
    const struct source_place *innermost = listing_place(listing, offset);
    const struct source_place *place = innermost;
    for (int i = 0; place && i < MAX_INLINED_CALLS; i++, place = place->caller)
        if (!is_system_header(place->file))
            return place;
    return innermost;
}

item_id listing_add_site(const struct listing *listing, uint64_t offset, struct run *run, item_id function)
{
    const struct source_place *place = listing_user_place(listing, offset);
    const char *text = listing_text(listing, offset);
    g_autofree char *stand_in = text ? NULL : g_strdup_printf("instruction at 0x%" PRIx64, offset);
    item_id site = run_add_site(run, function, text ? text : stand_in, offset,
                                place ? run_source_file(run, place->file) : 0, place ? place->line : 0);

    g_autoptr(GString) calls = g_string_new(NULL);
    for (int i = 0; place && (place = place->caller) && i < MAX_INLINED_CALLS; i++)
        g_string_append_printf(calls, "%s%s:%d", i ? ", " : "", place->file, place->line);
    if (calls->len)
        run_set_text(run, site, "inlined_at", calls->str);
    return site;
}
