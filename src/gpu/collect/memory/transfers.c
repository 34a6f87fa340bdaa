#include "gpu/collect/memory/transfers.h"

#include <string.h>

#include "gpu/collect/memory/objects.h"

/* The order of a function's arguments, each of which takes a word. A stream follows them, if there is one. */
enum form {
    FORM_NONE,
    FORM_LINEAR,     /* to, from, bytes */
    FORM_PEER,       /* to, context, from, context, bytes */
    FORM_TO_ARRAY,   /* array, offset, from, bytes */
    FORM_FROM_ARRAY, /* to, array, offset, bytes */
    FORM_2D,         /* CUDA_MEMCPY2D */
    FORM_3D,         /* CUDA_MEMCPY3D, or CUDA_MEMCPY3D_PEER, which has its contexts in that one's reserved fields */
    FORM_BATCH,      /* arrays of to, from and bytes, and their length */
    FORM_3D_BATCH,   /* a count, and that many CUDA_MEMCPY3D_BATCH_OP */
    FORM_SET,        /* to, value, elements */
    FORM_SET_2D,     /* to, pitch, value, width, height */
};

/* The first row whose prefix fits is the function's. */
static const struct function_form {
    const char *prefix;
    enum form form;
    unsigned stream_argument; /* 0 if it cannot be captured */
    unsigned element_bytes;
} forms[] = {
    {"cuMemcpyAtoA", FORM_NONE},          {"cuMemcpyAto", FORM_FROM_ARRAY, 4},  {"cuMemcpyHtoA_", FORM_TO_ARRAY},
    {"cuMemcpyHtoAA", FORM_TO_ARRAY, 4},  {"cuMemcpyDtoA", FORM_TO_ARRAY},      {"cuMemcpyPeer", FORM_PEER, 5},
    {"cuMemcpy2D", FORM_2D, 1},           {"cuMemcpy3DBatch", FORM_3D_BATCH},   {"cuMemcpy3D", FORM_3D, 1},
    {"cuMemcpyBatch", FORM_BATCH},        {"cuMemcpy", FORM_LINEAR, 3},         {"cuMemsetD2D8", FORM_SET_2D, 5, 1},
    {"cuMemsetD2D16", FORM_SET_2D, 5, 2}, {"cuMemsetD2D32", FORM_SET_2D, 5, 4}, {"cuMemsetD8", FORM_SET, 3, 1},
    {"cuMemsetD16", FORM_SET, 3, 2},      {"cuMemsetD32", FORM_SET, 3, 4},
};

union argument {
    uint64_t number;
    void *pointer;
};

/* One side of a copy in three dimensions. */
struct side {
    uint64_t start, pitch, rows_per_slice;
};

bool transfers_start(void)
{
    return gpu_listen_to_driver("cuMemcpy") && gpu_listen_to_driver("cuMemset");
}

static void add_rows(struct vector *marks, enum object_direction direction, uint64_t start, uint64_t width,
                     uint64_t pitch, uint64_t rows)
{
    if (rows == 1 || pitch == width)
        VECTOR_PUSH(marks, struct ledger_mark, start, width * rows, 0, 1, direction);
    else
        VECTOR_PUSH(marks, struct ledger_mark, start, width, pitch, rows, direction);
}

/* An address of 0 stands for a side that is not in linear memory. */
static void add_linear(struct vector *marks, uint64_t to, uint64_t from, uint64_t bytes)
{
    add_rows(marks, OBJECT_WRITE, to, to ? bytes : 0, 0, 1);
    add_rows(marks, OBJECT_READ, from, from ? bytes : 0, 0, 1);
}

static void add_side(struct vector *marks, enum object_direction direction, struct side side, uint64_t width,
                     uint64_t rows, uint64_t slices)
{
    if (side.rows_per_slice == rows) {
        rows *= slices;
        slices = 1;
    }
    for (uint64_t slice = 0; side.start && slice < slices; slice++)
        add_rows(marks, direction, side.start + slice * side.rows_per_slice * side.pitch, width, side.pitch, rows);
}

static uint64_t start_of(CUmemorytype type, const void *host, CUdeviceptr device, uint64_t offset)
{
    return type == CU_MEMORYTYPE_ARRAY ? 0 : (type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device) + offset;
}

static void add_2d(struct vector *marks, const CUDA_MEMCPY2D *c)
{
    uint64_t from = start_of(c->srcMemoryType, c->srcHost, c->srcDevice, c->srcY * c->srcPitch + c->srcXInBytes);
    uint64_t to = start_of(c->dstMemoryType, c->dstHost, c->dstDevice, c->dstY * c->dstPitch + c->dstXInBytes);
    add_side(marks, OBJECT_READ, (struct side){from, c->srcPitch}, c->WidthInBytes, c->Height, 1);
    add_side(marks, OBJECT_WRITE, (struct side){to, c->dstPitch}, c->WidthInBytes, c->Height, 1);
}

static void add_3d(struct vector *marks, const CUDA_MEMCPY3D *c)
{
    uint64_t from = start_of(c->srcMemoryType, c->srcHost, c->srcDevice,
                             (c->srcZ * c->srcHeight + c->srcY) * c->srcPitch + c->srcXInBytes);
    uint64_t to = start_of(c->dstMemoryType, c->dstHost, c->dstDevice,
                           (c->dstZ * c->dstHeight + c->dstY) * c->dstPitch + c->dstXInBytes);
    add_side(marks, OBJECT_READ, (struct side){from, c->srcPitch, c->srcHeight}, c->WidthInBytes, c->Height, c->Depth);
    add_side(marks, OBJECT_WRITE, (struct side){to, c->dstPitch, c->dstHeight}, c->WidthInBytes, c->Height, c->Depth);
}

/* Between pointers an element is a byte. A length of 0 means tight packing. */
static void add_3d_operation(struct vector *marks, const CUDA_MEMCPY3D_BATCH_OP *copy)
{
    const CUmemcpy3DOperand *operands[OBJECT_DIRECTIONS] = {[OBJECT_READ] = &copy->src, [OBJECT_WRITE] = &copy->dst};
    const CUextent3D *extent = &copy->extent;
    if (copy->src.type != CU_MEMCPY_OPERAND_TYPE_POINTER || copy->dst.type != CU_MEMCPY_OPERAND_TYPE_POINTER) {
        gpu_report("objects lack the bytes of batched copies to or from CUDA arrays");
        return;
    }
    for (unsigned i = 0; i < OBJECT_DIRECTIONS; i++) {
        size_t pitch = operands[i]->op.ptr.rowLength, rows = operands[i]->op.ptr.layerHeight;
        struct side side = {operands[i]->op.ptr.ptr, pitch ? pitch : extent->width, rows ? rows : extent->height};
        add_side(marks, i, side, extent->width, extent->height, extent->depth);
    }
}

static void add_call(struct vector *marks, const struct function_form *function, const union argument *a)
{
    switch (function->form) {
    case FORM_LINEAR:
        add_linear(marks, a[0].number, a[1].number, a[2].number);
        break;
    case FORM_PEER:
        add_linear(marks, a[0].number, a[2].number, a[4].number);
        break;
    case FORM_TO_ARRAY:
        add_linear(marks, 0, a[2].number, a[3].number);
        break;
    case FORM_FROM_ARRAY:
        add_linear(marks, a[0].number, 0, a[3].number);
        break;
    case FORM_2D:
        add_2d(marks, a[0].pointer);
        break;
    case FORM_3D:
        add_3d(marks, a[0].pointer);
        break;
    case FORM_BATCH:
        for (size_t i = 0; i < a[3].number; i++)
            add_linear(marks, ((const CUdeviceptr *)a[0].pointer)[i], ((const CUdeviceptr *)a[1].pointer)[i],
                       ((const size_t *)a[2].pointer)[i]);
        break;
    case FORM_3D_BATCH:
        for (size_t i = 0; i < a[0].number; i++)
            add_3d_operation(marks, (const CUDA_MEMCPY3D_BATCH_OP *)a[1].pointer + i);
        break;
    case FORM_SET:
        add_linear(marks, a[0].number, 0, a[2].number * function->element_bytes);
        break;
    case FORM_SET_2D:
        add_rows(marks, OBJECT_WRITE, a[0].number, a[3].number * function->element_bytes, a[1].number, a[4].number);
        break;
    case FORM_NONE:
        break;
    }
}

static const struct function_form *form_of(CUpti_CallbackId id, const char *name)
{
    static const struct function_form other = {"", FORM_NONE}, *_Atomic known[CUPTI_DRIVER_TRACE_CBID_SIZE];
    const struct function_form *form = id < CUPTI_DRIVER_TRACE_CBID_SIZE ? known[id] : &other;
    for (size_t i = 0; !form; i++) {
        if (i == sizeof forms / sizeof *forms)
            known[id] = form = &other;
        else if (strncmp(name, forms[i].prefix, strlen(forms[i].prefix)) == 0)
            known[id] = form = &forms[i];
    }
    return form;
}

static bool is_captured(const struct function_form *function, const CUpti_CallbackData *call)
{
    if (!gpu_capture_active() || !function->stream_argument || !strstr(call->functionName, "Async"))
        return false;
    CUstream stream = ((const union argument *)call->functionParams)[function->stream_argument].pointer;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (stream || strstr(call->functionName, "_ptsz"))
        cuda.cuStreamIsCapturing(stream ? stream : CU_STREAM_PER_THREAD, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void transfers_count(struct gpu_context *context, uint32_t path, const struct vector *marks)
{
    size_t count = VECTOR_COUNT(marks, struct ledger_mark);
    if (marks->failed)
        gpu_report("objects lack some copies, as memory ran out");
    if (count && !filter_open(path))
        objects_note_unseen();
    else
        for (size_t i = 0; i < count; i++)
            objects_note_transfer(context, &VECTOR_ITEMS(marks, struct ledger_mark)[i]);
}

void transfers_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    const struct function_form *function = form_of(id, call->functionName);
    if (function->form == FORM_NONE || is_captured(function, call))
        return;
    struct vector marks = {0};
    add_call(&marks, function, call->functionParams);
    transfers_count(gpu_context_find(call->context), gpu_current_path(), &marks);
    vector_free(&marks);
}

bool transfer_read(struct transfer *transfer, CUgraphNode node)
{
    return CUDA_OK(cuGraphNodeGetType, node, &transfer->type) &&
           (transfer->type == CU_GRAPH_NODE_TYPE_MEMCPY
                ? CUDA_OK(cuGraphMemcpyNodeGetParams, node, &transfer->copy)
                : transfer->type == CU_GRAPH_NODE_TYPE_MEMSET &&
                      CUDA_OK(cuGraphMemsetNodeGetParams, node, &transfer->set));
}

bool transfer_follow(struct transfer *transfer, CUpti_CallbackId id, const void *arguments)
{
    const CUgraphNodeParams *general = id == CUPTI_DRIVER_TRACE_CBID_cuGraphExecNodeSetParams
                                           ? ((const cuGraphExecNodeSetParams_params *)arguments)->nodeParams
                                           : NULL;
    if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphExecMemcpyNodeSetParams)
        transfer->copy = *((const cuGraphExecMemcpyNodeSetParams_params *)arguments)->copyParams;
    else if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphExecMemsetNodeSetParams)
        transfer->set = *((const cuGraphExecMemsetNodeSetParams_params *)arguments)->memsetParams;
    else if (general && general->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        transfer->copy = general->memcpy.copyParams;
    else if (general)
        memcpy(&transfer->set, &general->memset, sizeof transfer->set); /* which only adds a context at the end */
    else
        return false;
    return true;
}

void transfer_add_marks(const struct transfer *transfer, struct vector *marks)
{
    const CUDA_MEMSET_NODE_PARAMS *set = &transfer->set;
    if (transfer->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        add_3d(marks, &transfer->copy);
    else
        add_rows(marks, OBJECT_WRITE, set->dst, set->width * set->elementSize, set->pitch, set->height);
}

struct transfer_walk {
    struct walk walk; /* first, for visit_node */
    struct vector *marks;
};

static bool visit_node(struct walk *walk, struct visit *visit)
{
    struct transfer transfer;
    if (transfer_read(&transfer, visit->node))
        transfer_add_marks(&transfer, ((struct transfer_walk *)walk)->marks);
    return true;
}

void transfers_of_graph(struct vector *marks, const struct graph_source *source)
{
    walk_graph(&(struct transfer_walk){{visit_node, &source->disabled}, marks}.walk, source->graph, 1);
}
