#include "gpu/sass/excerpt.h"

#include <string.h>

enum { STRINGS = 1, SYMBOLS, FIRST_CODE };

bool excerpt_loses_lines(const struct cubin *cubin)
{
    for (size_t i = 1; i < cubin->section_count; i++)
        if (strcmp(cubin_section_name(cubin, i), ".debug_line") == 0)
            return true;
    return false;
}

static Elf64_Shdr place(struct vector *image, Elf64_Shdr header, const void *contents, size_t size)
{
    vector_align(image, sizeof(uint64_t));
    header.sh_offset = image->size;
    header.sh_size = size;
    vector_append(image, contents, size);
    return header;
}

void excerpt_write(const struct cubin *cubin, const struct vector *names, struct vector *image)
{
    struct vector sections = {0}, strings = {0}, symbols = {0};
    vector_append(image, NULL, sizeof cubin->header);
    vector_append(&sections, NULL, FIRST_CODE * sizeof(Elf64_Shdr));
    vector_append(&strings, NULL, 1);
    vector_append(&symbols, NULL, sizeof(Elf64_Sym));
    VECTOR_EACH (const char *, name, names) {
        size_t index = cubin_find_function(cubin, *name);
        const Elf64_Shdr *code = &cubin->sections[cubin_code_section(cubin, index)];
        if (!index)
            continue;
        Elf64_Sym symbol = cubin_symbol(cubin, index);
        symbol.st_name = strings.size;
        symbol.st_shndx = VECTOR_COUNT(&sections, Elf64_Shdr);
        vector_append(&symbols, &symbol, sizeof symbol);
        vector_append(&strings, *name, strlen(*name) + 1);
        Elf64_Shdr header = place(image, (Elf64_Shdr){.sh_type = SHT_PROGBITS, .sh_flags = code->sh_flags},
                                  cubin->bytes + code->sh_offset, code->sh_size);
        vector_append(&sections, &header, sizeof header);
    }

    Elf64_Shdr tables[] = {
        place(image, (Elf64_Shdr){.sh_type = SHT_STRTAB}, strings.bytes, strings.size),
        place(image, (Elf64_Shdr){.sh_type = SHT_SYMTAB, .sh_link = STRINGS, .sh_entsize = sizeof(Elf64_Sym)},
              symbols.bytes, symbols.size),
    };
    Elf64_Ehdr header = cubin->header;
    header.e_shoff = place(image, (Elf64_Shdr){0}, sections.bytes, sections.size).sh_offset;
    header.e_shnum = VECTOR_COUNT(&sections, Elf64_Shdr);
    header.e_shstrndx = STRINGS;
    header.e_phoff = header.e_phnum = 0;
    if (!(image->failed |= sections.failed || strings.failed || symbols.failed)) {
        memcpy(image->bytes, &header, sizeof header);
        memcpy(image->bytes + header.e_shoff + STRINGS * sizeof *tables, tables, sizeof tables);
    }
    vector_free(&sections);
    vector_free(&strings);
    vector_free(&symbols);
}
