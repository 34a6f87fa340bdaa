/* The collector of the second run of `record --time`, which only times kernels. */
#include "gpu/collect/activity.h"

static bool start(void)
{
    return activity_start(false);
}

static void launch_begin(struct launch *launch)
{
    activity_note_launch(launch);
}

static void launch_end(struct launch *launch, CUresult result)
{
    activity_expect(launch, result);
}

const struct collector native_collector = {
    .name = "gpu-memory-native",
    .start = start,
    .launch_begin = launch_begin,
    .launch_end = launch_end,
    .drain = activity_drain,
    .stop = activity_stop,
};
