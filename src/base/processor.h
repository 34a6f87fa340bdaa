/* Which processor this is, as CPUID tells it. */
#pragma once

enum processor_vendor { PROCESSOR_OTHER, PROCESSOR_INTEL, PROCESSOR_AMD };

struct processor {
    enum processor_vendor vendor;
    unsigned family, model; /* with their extended parts, as in /proc/cpuinfo */
    bool virtual;
};

struct processor processor_identify(void);
