/*
 * CUPTI refuses a second subscriber without telling the first. To learn of one, such as PyTorch's profiler, we point
 * the loaded objects' imports of cuptiSubscribe at a function that notes the call and passes it on.
 */
#include "gpu/collect/rivals.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gpu/collect/collector.h"

struct imports {
    const Elf64_Rela *relocations;
    size_t count;
    const Elf64_Sym *symbols;
    const char *names;
    uintptr_t read_only_start, read_only_end;
};

static CUptiResult CUPTIAPI subscribe_rival(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback, void *data)
{
    gpu_report("the program started a CUPTI client of its own (PyTorch's profiler?), and CUPTI serves only one, so "
               "either may have missed GPU work: run it without that profiler");
    return cupti.cuptiSubscribe(subscriber, callback, data);
}

static void read_dynamic(struct imports *imports, const Elf64_Dyn *entry, uintptr_t base)
{
    for (; entry->d_tag != DT_NULL; entry++) {
        /* The loader has made these absolute, except in an object whose table is read-only. */
        const void *address = (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0));
        if (entry->d_tag == DT_JMPREL)
            imports->relocations = address;
        else if (entry->d_tag == DT_PLTRELSZ)
            imports->count = entry->d_un.d_val / sizeof(Elf64_Rela);
        else if (entry->d_tag == DT_SYMTAB)
            imports->symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            imports->names = address;
    }
}

static void redirect(const struct imports *imports, uintptr_t slot)
{
    uintptr_t page_bytes = (uintptr_t)getpagesize();
    uintptr_t page = slot & -page_bytes;
    bool read_only = slot >= imports->read_only_start && page < (imports->read_only_end & -page_bytes);
    if (read_only && mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE) != 0)
        return;
    *(void **)slot = (void *)subscribe_rival;
    if (read_only)
        mprotect((void *)page, page_bytes, PROT_READ);
}

static int watch_object(struct dl_phdr_info *object, size_t size, void *unused)
{
    struct imports imports = {0};
    for (const Elf64_Phdr *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC) {
            read_dynamic(&imports, (const Elf64_Dyn *)start, object->dlpi_addr);
        } else if (segment->p_type == PT_GNU_RELRO) {
            imports.read_only_start = start;
            imports.read_only_end = start + segment->p_memsz;
        }
    }
    for (size_t i = 0; imports.relocations && imports.symbols && imports.names && i < imports.count; i++) {
        const Elf64_Sym *symbol = &imports.symbols[ELF64_R_SYM(imports.relocations[i].r_info)];
        if (symbol->st_shndx == SHN_UNDEF && strcmp(imports.names + symbol->st_name, "cuptiSubscribe") == 0)
            redirect(&imports, object->dlpi_addr + imports.relocations[i].r_offset);
    }
    return 0;
}

void rivals_watch(void)
{
    dl_iterate_phdr(watch_object, NULL);
}
