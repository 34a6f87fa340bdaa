#include "base/processor.h"

#include <cpuid.h>

struct processor processor_identify(void)
{
    enum { EXTENDED_FAMILY = 0xf, HYPERVISOR_BIT = 31 };
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    struct processor processor = {0};
    __get_cpuid(0, &eax, &ebx, &ecx, &edx);
    if (ebx == signature_INTEL_ebx)
        processor.vendor = PROCESSOR_INTEL;
    else if (ebx == signature_AMD_ebx)
        processor.vendor = PROCESSOR_AMD;
    __get_cpuid(1, &eax, &ebx, &ecx, &edx);
    processor.family = eax >> 8 & 0xf;
    processor.family += processor.family == EXTENDED_FAMILY ? eax >> 20 & 0xff : 0;
    processor.model = (eax >> 4 & 0xf) | (eax >> 12 & 0xf0);
    processor.virtual = ecx >> HYPERVISOR_BIT;
    return processor;
}
