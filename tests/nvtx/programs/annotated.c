/* Programs that use NVTX in known ways. The argument names one. */
#include <nvtx3/nvToolsExt.h>

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINE_BYTES = 64, UNIT_LINES = 16384 };

volatile char memory[64 * UNIT_LINES][LINE_BYTES];

/* Stores to each cache line of `units` MiB that nothing has touched before. */
static void touch(int units)
{
    static _Atomic int used;
    int first = (used += units) - units;
    for (int line = first * UNIT_LINES; line < (first + units) * UNIT_LINES; line++)
        memory[line][0] = 1;
}

static void on_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, argument);
    pthread_join(thread, NULL);
}

#define ATTRIBUTES(...) (&(nvtxEventAttributes_t){NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, __VA_ARGS__})
#define TEXT(text) .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = (text)

static void attributes(void)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
    nvtxDomainNameCategoryA(domain, 7, "io");
    nvtxStringHandle_t registered = nvtxDomainRegisterStringA(domain, "load");

    nvtxDomainRangePushEx(domain,
                          ATTRIBUTES(.category = 7, .colorType = NVTX_COLOR_ARGB, .color = 0xff12ab34,
                                     .payloadType = NVTX_PAYLOAD_TYPE_INT32, .payload.iValue = -5,
                                     .messageType = NVTX_MESSAGE_TYPE_REGISTERED, .message.registered = registered));
    nvtxRangePushEx(
        ATTRIBUTES(.category = 7, .payloadType = NVTX_PAYLOAD_TYPE_FLOAT, .payload.fValue = 1.5F, TEXT("load")));
    nvtxDomainRangePop(domain);
    nvtxRangePop();
    nvtxMarkEx(ATTRIBUTES(.category = 9, .payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64,
                          .payload.ullValue = UINT64_MAX, TEXT("=1+1 <b>")));
    nvtxMarkW(L"größe ✓");
    nvtxNameOsThreadA((uint32_t)gettid(), "main");
    nvtxNameCategoryW(7, L"défaut");
}

/* Prints what NVTX returns: depths, and a negative number for a pop with no push. */
static void depths(void)
{
    int outer = nvtxRangePushA("outer");
    int inner = nvtxRangePushA(NULL);
    int first = nvtxRangePop();
    int second = nvtxRangePop();
    printf("%d %d %d %d %d\n", outer, inner, first, second, nvtxRangePop() < 0);
    nvtxRangeId_t id = nvtxRangeStartA("twice");
    nvtxRangeEnd(id);
    nvtxRangeEnd(id);
    nvtxRangeEnd(id + 1000);
    nvtxRangePushA("never ended");
}

/* 1 MiB outside; "outer" 2 of its own; "inner" 4 inside it, once within itself, and 8 more outside it. */
static void nesting(void)
{
    touch(1);
    nvtxMarkA("outside");
    nvtxRangePushA("outer");
    touch(2);
    nvtxRangePushA("inner");
    nvtxRangePushA("inner");
    nvtxMarkA("inside");
    touch(4);
    nvtxRangePop();
    nvtxRangePop();
    nvtxRangePop();
    nvtxRangePushA("inner");
    touch(8);
    nvtxRangePop();
}

static void *work_and_end(void *id)
{
    touch(2);
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    touch(4);
    return NULL;
}

static void *work_in_own_range(void *name)
{
    prctl(PR_SET_NAME, name);
    nvtxRangePushA(name);
    touch(8);
    nvtxRangePop();
    return NULL;
}

/* "handed over" gets 1 MiB here and 2 on the thread that ends it. "main" gets only the 8 of PyTorch's thread. */
static void threads(void)
{
    nvtxRangeId_t id = nvtxRangeStartA("handed over");
    touch(1);
    on_thread(work_and_end, &id);
    nvtxRangePushA("main");
    on_thread(work_in_own_range, "independent");
    on_thread(work_in_own_range, "pt_autograd_0");
    nvtxRangePop();
}

/* "first" has 1 + 2 MiB and "second" 2 + 4. */
static void overlap(void)
{
    nvtxRangeId_t first = nvtxRangeStartA("first");
    touch(1);
    nvtxRangeId_t second = nvtxRangeStartA("second");
    touch(2);
    nvtxRangeEnd(first);
    touch(4);
    nvtxRangeEnd(second);
}

static void operators(void)
{
    const char *const names[] = {"aten::mm, seq = 1, op_id = 7", "aten::mm, op_id = 8, sizes = [[2, 2]]", "a, b"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        nvtxRangePushA(names[i]);
        nvtxRangePop();
    }
}

/* "parent" holds 1 MiB of the parent's and 2 of the child's, which are in "child" too. */
static void forking(void)
{
    nvtxRangePushA("parent");
    touch(1);
    if (fork() == 0) {
        nvtxRangePushA("child");
        touch(2);
        nvtxRangePop();
        nvtxRangePop();
        _exit(0);
    }
    wait(NULL);
    nvtxRangePop();
}

static void too_many(void)
{
    enum { NAMES = (1 << 18) + 1 };
    for (int number = 0; number < NAMES; number++) {
        char name[sizeof "4294967295"];
        snprintf(name, sizeof name, "%d", number);
        nvtxRangePushA(name);
        nvtxRangePop();
    }
}

/* Every ordered pair of names is a nesting. */
static void too_varied(void)
{
    enum { NAMES = (1 << 10) + 1 };
    static char names[NAMES][sizeof "4294967295"];
    for (int number = 0; number < NAMES; number++)
        snprintf(names[number], sizeof *names, "%d", number);
    for (int outer = 0; outer < NAMES; outer++) {
        nvtxRangePushA(names[outer]);
        for (int inner = 0; inner < NAMES; inner++) {
            nvtxRangePushA(names[inner]);
            nvtxRangePop();
        }
        nvtxRangePop();
    }
}

static void too_deep(void)
{
    enum { DEPTH = 20000 };
    for (int depth = 0; depth < DEPTH; depth++)
        nvtxRangePushA(depth % 2 ? "odd" : "even");
}

static void crash(void)
{
    nvtxRangePushA("done");
    nvtxRangePop();
    nvtxRangePushA("dying");
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*run)(void);
    } programs[] = {{"attributes", attributes}, {"depths", depths},         {"nesting", nesting},  {"threads", threads},
                    {"overlap", overlap},       {"operators", operators},   {"forking", forking},  {"crash", crash},
                    {"too many", too_many},     {"too varied", too_varied}, {"too deep", too_deep}};
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++)
        if (argc > 1 && strcmp(argv[1], programs[i].name) == 0)
            programs[i].run();
    return 0;
}
