/* Reads a cubin: an ELF file with NVIDIA's attributes in its .nv.info sections. The image may be damaged or unaligned.
 */
#pragma once

#include <elf.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { SHT_CUDA_INFO = SHT_LOPROC, SHT_CUDA_CALLGRAPH, SHT_CUDA_PROTOTYPE };

#define GLOBAL_VARIABLES_SECTION ".nv.global" /* or one whose name starts so */
#define CONSTANT_VARIABLES_SECTION ".nv.constant3"

enum relocation_type {
    R_CUDA_64 = 2,
    R_CUDA_G64 = 4,
    R_CUDA_ABS32_LO_32 = 56,
    R_CUDA_ABS32_HI_32 = 57,
    R_CUDA_ABS47_34 = 58,
    R_CUDA_ABS55_16_34 = 75,
};

/* In st_other: the function is a kernel. */
enum { STO_CUDA_ENTRY = 0x10 };

/* A code section's sh_info holds its function's symbol, and in older cubins the register count above it. */
enum { CODE_INFO_REGISTERS_SHIFT = 24 };

struct cubin {
    const uint8_t *bytes;
    size_t size;
    Elf64_Ehdr header;
    Elf64_Shdr *sections;
    size_t section_count;
    size_t symbol_table, symbol_count;
};

/* Checks that every section lies inside the image, which must outlive the cubin. */
bool cubin_open(struct cubin *cubin, const void *bytes, size_t size);
void cubin_close(struct cubin *cubin);

/* 90 for sm_90 and sm_90a. */
unsigned cubin_architecture(const struct cubin *cubin);

/* Shared and uninitialised memory have a size but no contents. */
bool cubin_has_contents(const Elf64_Shdr *section);

/* An index out of range gives an empty name or symbol. */
const char *cubin_section_name(const struct cubin *cubin, size_t section);
Elf64_Sym cubin_symbol(const struct cubin *cubin, size_t index);
const char *cubin_symbol_name(const struct cubin *cubin, size_t index);

/* The section that holds a function's code, or 0 if the symbol is not a defined function. */
size_t cubin_code_section(const struct cubin *cubin, size_t symbol);

/* The size of one entry if the section holds relocations, else 0. Each entry starts as an Elf64_Rel. */
size_t cubin_relocation_size(const Elf64_Shdr *section);

static inline bool cubin_has_prefix(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

/* A defined function's symbol, or a kernel's, or 0. */
size_t cubin_find_function(const struct cubin *cubin, const char *name);
size_t cubin_find_kernel(const struct cubin *cubin, const char *name);

enum attribute_kind {
    ATTRIBUTE_PARAMETER_BANK = 0x0a, /* symbol, 16-bit offset in the bank, 16-bit size */
    ATTRIBUTE_FRAME_SIZE = 0x11,     /* symbol, bytes */
    ATTRIBUTE_MIN_STACK_SIZE = 0x12,
    ATTRIBUTE_PARAMETER = 0x17,
    ATTRIBUTE_PARAMETER_BYTES = 0x19,
    ATTRIBUTE_REGISTER_LIMIT = 0x1b,
    ATTRIBUTE_EXIT_OFFSETS = 0x1c,
    ATTRIBUTE_MAX_STACK_SIZE = 0x23,
    ATTRIBUTE_CACHE_MODE_OFFSETS = 0x25,
    ATTRIBUTE_SYSTEM_ATOMIC_OFFSETS = 0x27,
    ATTRIBUTE_HALF_ATOMIC_OFFSETS = 0x2d,
    ATTRIBUTE_REGISTER_COUNT = 0x2f, /* symbol, count */
    ATTRIBUTE_WARP_WIDE_OFFSETS = 0x31,
    ATTRIBUTE_BARRIER_OFFSETS = 0x39,
    ATTRIBUTE_UNUSED_BYTE_OFFSETS = 0x44,
    ATTRIBUTE_LARGE_PARAMETER = 0x45,
    ATTRIBUTE_SYSTEM_CALL_OFFSETS = 0x46,
};

enum { ATTRIBUTE_FORMAT_SIZED = 4 };

/* With ATTRIBUTE_FORMAT_SIZED, `value` is the size of the payload that follows. */
struct attribute_head {
    uint8_t format, kind;
    uint16_t value;
};

struct attribute {
    struct attribute_head *head;
    uint32_t *words;
    size_t word_count;
};

/* Steps through the attributes in 4-byte aligned `bytes`. Start with a zeroed attribute. */
bool attribute_next(uint8_t *bytes, size_t size, struct attribute *attribute);
