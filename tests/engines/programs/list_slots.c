/* Usage: list_slots CUBIN KERNEL. Prints where the sanitizer engine would have slots, and what it could not see. */
#include <glib.h>
#include <stdio.h>

#include "gpu/collect/sanitizer/slots.h"

static bool locate(void *unused, const char *name, uint64_t *start, uint64_t *bytes)
{
    *start = *bytes = 1;
    return true;
}

int main(int argc, char **argv)
{
    g_autofree char *image = NULL;
    size_t size;
    struct cubin cubin;
    if (argc != 3 || !g_file_get_contents(argv[1], &image, &size, NULL) || !cubin_open(&cubin, image, size))
        return 2;
    struct rewritten plan;
    struct vector map = {0};
    bool ok = slots_plan(&(struct slots_request){&cubin, argv[2], ALL_SPACES, true, locate}, &plan, &map);
    for (size_t i = 1; ok && i < VECTOR_COUNT(&plan.slots, struct probe_slot); i++) {
        const struct probe_slot *slot = &VECTOR_ITEMS(&plan.slots, struct probe_slot)[i];
        printf("slot %s %u\n", VECTOR_ITEMS(&plan.functions, const char *)[slot->function], slot->offset);
    }
    for (size_t i = 0; ok && i < VECTOR_COUNT(&plan.unprobed, struct unprobed); i++)
        if (VECTOR_ITEMS(&plan.unprobed, struct unprobed)[i].is_access)
            printf("unseen %s\n", VECTOR_ITEMS(&plan.unprobed, struct unprobed)[i].mnemonic);
    vector_free(&map);
    rewritten_free(&plan);
    cubin_close(&cubin);
    return !ok;
}
