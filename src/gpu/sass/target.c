#include "gpu/sass/target.h"

#include "gpu/sass/cubin.h"

enum { WORDS_PER_INSTRUCTION = 4 };

#define AMPERE .constant_pointer = 0x50, .call_relocation = R_CUDA_ABS47_34, .atomic_widths = {4, 4, 8, 4, 4, 8, 8}

static const struct target targets[] = {
    {80, AMPERE},
    {86, AMPERE, .late_doubles = true},
    {89, AMPERE, .late_doubles = true},
    {90, .branch_low = {16, 8}, .branches_if_any = true, .releases_dependents = true, .constant_pointer = 0xd0,
     .call_relocation = R_CUDA_ABS55_16_34, .atomic_widths = {4, 4, 8, 8, 16}},
};

const struct target *target_find(unsigned architecture)
{
    for (size_t i = 0; i < sizeof targets / sizeof *targets; i++)
        if (targets[i].architecture == architecture)
            return &targets[i];
    return NULL;
}

int64_t target_branch_distance(const struct target *target, struct sass branch)
{
    int64_t words = sass_get_signed(branch, F_BRANCH_WORDS) * (1 << target->branch_low.bits) +
                    (int64_t)sass_get(branch, target->branch_low);
    return words / WORDS_PER_INSTRUCTION;
}

void target_set_branch_distance(const struct target *target, struct sass *branch, int64_t distance)
{
    uint64_t words = (uint64_t)(distance * WORDS_PER_INSTRUCTION);
    sass_set(branch, target->branch_low, words);
    sass_set(branch, F_BRANCH_WORDS, words >> target->branch_low.bits);
}
