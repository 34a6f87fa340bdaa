#include "cpu/translate/loader.h"

#include <fcntl.h>
#include <sys/mman.h>

enum { MAX_HEADERS = 256 };

bool loader_accepts(const Elf64_Ehdr *header)
{
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 && header->e_ident[EI_CLASS] == ELFCLASS64 &&
           header->e_machine == EM_X86_64 && (header->e_type == ET_EXEC || header->e_type == ET_DYN) &&
           header->e_phentsize == sizeof(Elf64_Phdr) && header->e_phnum > 0 && header->e_phnum <= MAX_HEADERS;
}

static bool read_at(int fd, void *to, size_t size, uint64_t offset)
{
    return SYS(SYS_pread64, fd, to, size, offset) == (long)size;
}

static bool read_segments(int fd, const Elf64_Ehdr *header, Elf64_Phdr segments[MAX_HEADERS])
{
    return read_at(fd, segments, header->e_phnum * sizeof *segments, header->e_phoff);
}

bool loader_read_interpreter(int fd, const Elf64_Ehdr *header, char path[PATH_BYTES])
{
    Elf64_Phdr segments[MAX_HEADERS];
    if (!read_segments(fd, header, segments))
        return false;
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++)
        if (segment->p_type == PT_INTERP && segment->p_filesz < PATH_BYTES) {
            path[segment->p_filesz] = '\0';
            return read_at(fd, path, segment->p_filesz, segment->p_offset);
        }
    return false;
}

/* Claims the file's whole extent, so that its segments can be mapped over it. */
static bool reserve_extent(const Elf64_Ehdr *header, const Elf64_Phdr *segments, uint64_t *bias)
{
    uint64_t low = UINT64_MAX, high = 0, alignment = PAGE_BYTES;
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_vaddr < low)
            low = ALIGN_DOWN(segment->p_vaddr, PAGE_BYTES);
        if (segment->p_vaddr + segment->p_memsz > high)
            high = ALIGN_UP(segment->p_vaddr + segment->p_memsz, PAGE_BYTES);
        if (segment->p_align > alignment)
            alignment = segment->p_align;
    }
    bool fixed = header->e_type == ET_EXEC;
    uint64_t size = high - low + (fixed ? 0 : alignment - PAGE_BYTES);
    long start = SYS(SYS_mmap, fixed ? low : 0, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (low >= high || sys_failed(start) || (fixed && (uint64_t)start != low))
        return false;
    /* Nothing else maps memory yet, and the gaps between segments must stay free. */
    SYS(SYS_munmap, start, size);
    *bias = fixed ? 0 : ALIGN_UP(start, alignment) - low;
    return true;
}

static bool map_segment(int fd, const Elf64_Phdr *segment, uint64_t bias)
{
    int protection = (segment->p_flags & PF_R ? PROT_READ : 0) | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                     (segment->p_flags & PF_X ? PROT_EXEC : 0);
    uint64_t start = ALIGN_DOWN(bias + segment->p_vaddr, PAGE_BYTES);
    uint64_t data_end = bias + segment->p_vaddr + segment->p_filesz;
    uint64_t file_end = segment->p_filesz ? ALIGN_UP(data_end, PAGE_BYTES) : start;
    uint64_t end = ALIGN_UP(bias + segment->p_vaddr + segment->p_memsz, PAGE_BYTES);
    if (file_end > start) {
        if (sys_failed(SYS(SYS_mmap, start, file_end - start, protection, MAP_PRIVATE | MAP_FIXED, fd,
                           ALIGN_DOWN(segment->p_offset, PAGE_BYTES))))
            return false;
        if (segment->p_memsz > segment->p_filesz && protection & PROT_WRITE)
            memset((void *)data_end, 0, file_end - data_end);
    }
    return end <= file_end || !sys_failed(SYS(SYS_mmap, file_end, end - file_end, protection,
                                              MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0));
}

bool loader_map(int fd, struct loaded_file *file)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_HEADERS];
    uint64_t bias;
    if (!read_at(fd, &header, sizeof header, 0) || !loader_accepts(&header) || !read_segments(fd, &header, segments) ||
        !reserve_extent(&header, segments, &bias))
        return false;

    *file = (struct loaded_file){.bias = bias, .entry = bias + header.e_entry, .header_count = header.e_phnum};
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        uint64_t address = bias + segment->p_vaddr;
        if (segment->p_type == PT_LOAD) {
            if (!map_segment(fd, segment, bias))
                return false;
            if (header.e_phoff - segment->p_offset < segment->p_filesz)
                file->headers = address + header.e_phoff - segment->p_offset;
        } else if (segment->p_type == PT_DYNAMIC) {
            file->dynamic = (const Elf64_Dyn *)address;
        } else if (segment->p_type == PT_GNU_STACK) {
            file->executable_stack = segment->p_flags & PF_X;
        }
    }
    return true;
}

bool loader_map_path(const char *path, struct loaded_file *file)
{
    long fd = SYS(SYS_open, path, O_RDONLY | O_CLOEXEC);
    if (sys_failed(fd))
        return false;
    bool mapped = loader_map((int)fd, file);
    SYS(SYS_close, fd);
    return mapped;
}

static uint64_t dynamic_value(const Elf64_Dyn *dynamic, int64_t tag)
{
    while (dynamic->d_tag != DT_NULL && dynamic->d_tag != tag)
        dynamic++;
    return dynamic->d_tag == tag ? dynamic->d_un.d_val : 0;
}

static void relocate_table(uint64_t bias, const Elf64_Dyn *dynamic, int64_t table_tag, int64_t size_tag,
                           uint64_t (*import)(const char *name))
{
    const Elf64_Sym *symbols = (const Elf64_Sym *)(bias + dynamic_value(dynamic, DT_SYMTAB));
    const char *names = (const char *)(bias + dynamic_value(dynamic, DT_STRTAB));
    const Elf64_Rela *entry = (const Elf64_Rela *)(bias + dynamic_value(dynamic, table_tag));
    for (size_t left = dynamic_value(dynamic, size_tag) / sizeof *entry; left; left--, entry++) {
        uint64_t value = bias;
        if (ELF64_R_TYPE(entry->r_info) == R_X86_64_NONE)
            continue;
        if (ELF64_R_TYPE(entry->r_info) != R_X86_64_RELATIVE) {
            const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(entry->r_info)];
            value = symbol->st_shndx != SHN_UNDEF ? bias + symbol->st_value : import(names + symbol->st_name);
        }
        *(uint64_t *)(bias + entry->r_offset) = value + (uint64_t)entry->r_addend;
    }
}

/* Packed relative relocations: an even word is an address, an odd one a bitmap of the 63 words that follow. */
static void relocate_packed(uint64_t bias, const Elf64_Dyn *dynamic)
{
    enum { PACKED_SIZE_TAG = 35, PACKED_TAG = 36, BITMAP_WORDS = 63 };
    const uint64_t *entry = (const uint64_t *)(bias + dynamic_value(dynamic, PACKED_TAG));
    uint64_t next = bias;
    for (size_t left = dynamic_value(dynamic, PACKED_SIZE_TAG) / sizeof *entry; left; left--, entry++) {
        bool is_bitmap = *entry & 1;
        uint64_t *words = (uint64_t *)(is_bitmap ? next : bias + *entry);
        for (uint64_t bits = is_bitmap ? *entry >> 1 : 1; bits; bits &= bits - 1)
            words[__builtin_ctzll(bits)] += bias;
        next = (uint64_t)(words + (is_bitmap ? BITMAP_WORDS : 1));
    }
}

void loader_relocate(uint64_t bias, const Elf64_Dyn *dynamic, uint64_t (*import)(const char *name))
{
    relocate_packed(bias, dynamic);
    relocate_table(bias, dynamic, DT_RELA, DT_RELASZ, import);
    relocate_table(bias, dynamic, DT_JMPREL, DT_PLTRELSZ, import);
}

uint64_t loader_symbol(const struct loaded_file *file, const char *name)
{
    const Elf64_Sym *symbols = (const Elf64_Sym *)(file->bias + dynamic_value(file->dynamic, DT_SYMTAB));
    const char *names = (const char *)(file->bias + dynamic_value(file->dynamic, DT_STRTAB));
    const struct {
        uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
        uint64_t bloom[];
    } *table = (const void *)(file->bias + dynamic_value(file->dynamic, DT_GNU_HASH));
    const uint32_t *buckets = (const uint32_t *)(table->bloom + table->bloom_words);
    const uint32_t *chains = buckets + table->bucket_count;

    uint32_t hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (unsigned char)*c;
    for (uint32_t i = buckets[hash % table->bucket_count]; i; i++) {
        if (strcmp(names + symbols[i].st_name, name) == 0)
            return file->bias + symbols[i].st_value;
        if (chains[i - table->first_symbol] & 1)
            break;
    }
    return 0;
}
