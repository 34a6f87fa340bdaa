/* Acts out its arguments. A word that is no command launches a kernel of that name, with as many blocks as its place.
 */
#include "mock_cuda.h"

#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void ignore(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *call)
{
}

static void fork_and_exit(void)
{
    if (fork() == 0)
        exit(0);
    wait(NULL);
}

int main(int argc, char **argv)
{
    unsigned launches = 0;
    for (char **word = argv + 1; *word; word++) {
        if (strcmp(*word, "init") == 0)
            mock_start();
        else if (strcmp(*word, "subscribe") == 0)
            cuptiSubscribe(&(CUpti_SubscriberHandle){NULL}, ignore, NULL);
        else if (strcmp(*word, "start") == 0)
            mock_call(CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, NULL, 0);
        else if (strcmp(*word, "stop") == 0)
            mock_call(CUPTI_DRIVER_TRACE_CBID_cuProfilerStop, NULL, 0);
        else if (strcmp(*word, "graph") == 0)
            mock_instantiate(0);
        else if (strcmp(*word, "device-graph") == 0)
            mock_instantiate(CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH);
        else if (strcmp(*word, "fork") == 0)
            fork_and_exit();
        else if (strcmp(*word, "quit") == 0)
            _exit(0);
        else if (**word == '[')
            nvtxRangePushA(*word + 1);
        else if (**word == ']')
            nvtxRangePop();
        else
            mock_call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, *word, launches++);
    }
    return 0;
}
