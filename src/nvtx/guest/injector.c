/*
 * The NVTX injector. Every library that uses NVTX loads it through NVTX_INJECTION64_PATH and hands over a table of its
 * own, which gets the functions below. They bring NVTX's many forms of each call to one, for tracker.c.
 */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "nvtx/guest/marker.h"
#include "nvtx/guest/names.h"
#include "nvtx/guest/tracker.h"

enum action { PUSH, POP, START, END, MARK, NAME_CATEGORY, NAME_THREAD, CREATE_DOMAIN, REGISTER_STRING };

/* An NVTX call. Its text is in `attributes`, `text` or `wide_text`. */
struct call {
    enum action action;
    nvtxDomainHandle_t domain; /* the domain's number */
    uint64_t id;
    const nvtxEventAttributes_t *attributes;
    const char *text;
    const wchar_t *wide_text;
};

static bool recording;

static void read_payload(struct nvtx_event_record *event, const nvtxEventAttributes_t *attributes)
{
    switch (attributes->payloadType) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64:
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32:
        event->payload_kind = NVTX_PAYLOAD_UNSIGNED;
        event->payload.unsigned_value = attributes->payloadType == NVTX_PAYLOAD_TYPE_UNSIGNED_INT64
                                            ? attributes->payload.ullValue
                                            : attributes->payload.uiValue;
        break;
    case NVTX_PAYLOAD_TYPE_INT64:
    case NVTX_PAYLOAD_TYPE_INT32:
        event->payload_kind = NVTX_PAYLOAD_SIGNED;
        event->payload.signed_value = attributes->payloadType == NVTX_PAYLOAD_TYPE_INT64 ? attributes->payload.llValue
                                                                                         : attributes->payload.iValue;
        break;
    case NVTX_PAYLOAD_TYPE_DOUBLE:
    case NVTX_PAYLOAD_TYPE_FLOAT:
        event->payload_kind = NVTX_PAYLOAD_REAL;
        event->payload.real_value = attributes->payloadType == NVTX_PAYLOAD_TYPE_DOUBLE ? attributes->payload.dValue
                                                                                        : attributes->payload.fValue;
        break;
    default:
        break;
    }
}

static void read_attributes(struct call *call, struct nvtx_event_record *event)
{
    const nvtxEventAttributes_t *attributes = call->attributes;
    event->category = attributes->category;
    event->has_color = attributes->colorType == NVTX_COLOR_ARGB;
    event->argb = attributes->color;
    read_payload(event, attributes);
    if (attributes->messageType == NVTX_MESSAGE_TYPE_ASCII)
        call->text = attributes->message.ascii;
    else if (attributes->messageType == NVTX_MESSAGE_TYPE_UNICODE)
        call->wide_text = attributes->message.unicode;
    else if (attributes->messageType == NVTX_MESSAGE_TYPE_REGISTERED)
        call->text = (const char *)attributes->message.registered;
}

/* As UTF-8 whatever the program's locale. The caller frees it. */
static char *narrow(const wchar_t *wide)
{
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t before = uselocale(utf8);
    char *text = NULL;
    if (asprintf(&text, "%ls", wide) < 0)
        text = NULL;
    uselocale(before);
    return text;
}

static uint64_t act(const struct call *call, struct nvtx_event_record *event, const char *text)
{
    switch (call->action) {
    case PUSH:
        return (uint64_t)tracker_push(event, text);
    case POP:
        return (uint64_t)tracker_pop(event->domain);
    case START:
        return tracker_begin(event, text);
    case END:
        tracker_end(call->id);
        break;
    case MARK:
        tracker_mark(event, text);
        break;
    case NAME_CATEGORY:
    case NAME_THREAD:
        names_label(call->action == NAME_THREAD ? NVTX_RECORD_THREAD : NVTX_RECORD_CATEGORY, event->domain,
                    (uint32_t)call->id, text);
        break;
    case CREATE_DOMAIN:
        return names_domain(text);
    case REGISTER_STRING:
        return (uintptr_t)names_keep(text);
    }
    return 0;
}

static __attribute__((noinline)) uint64_t perform(struct call call)
{
    int saved_errno = errno;
    struct nvtx_event_record event = {.domain = (uint32_t)(uintptr_t)call.domain};
    if (call.attributes)
        read_attributes(&call, &event);
    pthread_mutex_lock(&tracker_lock);
    char *narrowed = call.wide_text ? narrow(call.wide_text) : NULL;
    const char *text = narrowed ? narrowed : call.text;
    uint64_t result = act(&call, &event, text ? text : "");
    pthread_mutex_unlock(&tracker_lock);
    free(narrowed);
    errno = saved_errno;
    return result;
}

typedef nvtxDomainHandle_t domain_t;
typedef const nvtxEventAttributes_t *attributes_t;

/* Module, NVTX's name, parameters, and the call. All return 64 bits, of which a caller reads what its type holds. */
#define NVTX_FUNCTIONS(X)                                                                                          \
    X(CORE, MarkEx, (attributes_t a), MARK, .attributes = a)                                                       \
    X(CORE, MarkA, (const char *t), MARK, .text = t)                                                               \
    X(CORE, MarkW, (const wchar_t *w), MARK, .wide_text = w)                                                       \
    X(CORE, RangeStartEx, (attributes_t a), START, .attributes = a)                                                \
    X(CORE, RangeStartA, (const char *t), START, .text = t)                                                        \
    X(CORE, RangeStartW, (const wchar_t *w), START, .wide_text = w)                                                \
    X(CORE, RangeEnd, (uint64_t i), END, .id = i)                                                                  \
    X(CORE, RangePushEx, (attributes_t a), PUSH, .attributes = a)                                                  \
    X(CORE, RangePushA, (const char *t), PUSH, .text = t)                                                          \
    X(CORE, RangePushW, (const wchar_t *w), PUSH, .wide_text = w)                                                  \
    X(CORE, RangePop, (void), POP)                                                                                 \
    X(CORE, NameCategoryA, (uint32_t i, const char *t), NAME_CATEGORY, .id = i, .text = t)                         \
    X(CORE, NameCategoryW, (uint32_t i, const wchar_t *w), NAME_CATEGORY, .id = i, .wide_text = w)                 \
    X(CORE, NameOsThreadA, (uint32_t i, const char *t), NAME_THREAD, .id = i, .text = t)                           \
    X(CORE, NameOsThreadW, (uint32_t i, const wchar_t *w), NAME_THREAD, .id = i, .wide_text = w)                   \
    X(CORE2, DomainMarkEx, (domain_t d, attributes_t a), MARK, d, .attributes = a)                                 \
    X(CORE2, DomainRangeStartEx, (domain_t d, attributes_t a), START, d, .attributes = a)                          \
    X(CORE2, DomainRangeEnd, (domain_t d, uint64_t i), END, d, i)                                                  \
    X(CORE2, DomainRangePushEx, (domain_t d, attributes_t a), PUSH, d, .attributes = a)                            \
    X(CORE2, DomainRangePop, (domain_t d), POP, d)                                                                 \
    X(CORE2, DomainNameCategoryA, (domain_t d, uint32_t i, const char *t), NAME_CATEGORY, d, i, .text = t)         \
    X(CORE2, DomainNameCategoryW, (domain_t d, uint32_t i, const wchar_t *w), NAME_CATEGORY, d, i, .wide_text = w) \
    X(CORE2, DomainRegisterStringA, (domain_t d, const char *t), REGISTER_STRING, d, .text = t)                    \
    X(CORE2, DomainRegisterStringW, (domain_t d, const wchar_t *w), REGISTER_STRING, d, .wide_text = w)            \
    X(CORE2, DomainCreateA, (const char *t), CREATE_DOMAIN, .text = t)                                             \
    X(CORE2, DomainCreateW, (const wchar_t *w), CREATE_DOMAIN, .wide_text = w)

#define DEFINE_FUNCTION(module, name, parameters, ...)         \
    static uint64_t on_##name parameters                       \
    {                                                          \
        MARKER(NVTX_MARKER_ENTER);                             \
        uint64_t result = perform((struct call){__VA_ARGS__}); \
        MARKER(NVTX_MARKER_LEAVE);                             \
        return result;                                         \
    }
NVTX_FUNCTIONS(DEFINE_FUNCTION)

static const struct function {
    NvtxCallbackModule module;
    unsigned slot;
    NvtxFunctionPointer pointer;
} functions[] = {
#define LIST_FUNCTION(module, name, ...) \
    {NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##name, (NvtxFunctionPointer)on_##name},
    NVTX_FUNCTIONS(LIST_FUNCTION)};

static void start(void)
{
    recording = tracker_start();
}

static bool install(NvtxGetExportTableFunc_t get_export_table)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);
    if (!recording || !callbacks)
        return false;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        NvtxFunctionTable table;
        unsigned size;
        /* `size` counts the functions, whose slots start at 1. */
        if (callbacks->GetModuleFunctionTable(functions[i].module, &table, &size) && functions[i].slot <= size &&
            table[functions[i].slot])
            *table[functions[i].slot] = functions[i].pointer;
    }
    return true;
}

GUEST_EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table)
{
    MARKER(NVTX_MARKER_ENTER);
    int saved_errno = errno;
    bool installed = install(get_export_table);
    errno = saved_errno;
    MARKER(NVTX_MARKER_LEAVE);
    return installed;
}

GUEST_EXPORT uint32_t memlens_nvtx_current_path(void)
{
    return tracker_current_path();
}

GUEST_EXPORT uint32_t memlens_nvtx_path_names(uint32_t path, uint32_t *names, uint32_t limit)
{
    pthread_mutex_lock(&tracker_lock);
    uint32_t count = names_on_path(path, names, limit);
    pthread_mutex_unlock(&tracker_lock);
    return count;
}
