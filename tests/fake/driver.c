/* A driver whose device memory is ordinary memory. It is compiled against the real cuda.h.
 *
 * A module's image is text: the size of each parameter of its one kernel. A launch copies the
 * arguments, packed, to `fakeLaunched`. `fakeLog` tells what was freed, and in which context.
 * Anything after those sizes is ignored, so it can be PTX. $FAKE_DEVICES says how many GPUs there are.
 * A library's image is a real cubin, which has its kernels' symbols and parameters.
 */
#include <cuda.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MOST_SHARED = 227 << 10 };
struct CUctx_st { unsigned long long id; int alive, device; };
struct CUmod_st { const char *name; size_t count, sizes[16], most_shared; CUmodule loaded; char asked[64]; };
struct CUlib_st { char *cubin; size_t count; struct CUmod_st kernels[32]; };

/* Few, so that a destroyed context's address is given out again, as the real driver does. */
static struct CUctx_st contexts[4];
static __thread CUcontext stack[8];
static __thread int depth;

char fakeLog[256];
unsigned char fakeLaunched[512];
/* Of the last launch: the grid, the block, shared bytes, the stream and the cluster. */
size_t fakeShape[11];
/* Of the last launch with attributes: whether it was cooperative, and programmatic. */
int fakeWays[2];
/* How many questions about a kernel's parameters have failed, and calls that had no context. */
int fakeFailures;
/* How many allocations and events there are, and whether the streams still have work. */
int fakeAlive, fakeBusy;
/* The current GPU at the last launch, or the end of a graph; -1 if there was no context. */
int fakeDevice;
/* Of the last allocation in stream order: its size and its stream. Then their count. */
size_t fakeOrdered[3];
/* That of the last event, or copy. */
CUstream fakeStream;

static int initialized;
/* With $FAKE_COLD, some functions need cuInit, as nearly all of the real ones do. */
#define NEEDS_INIT if (!initialized && getenv("FAKE_COLD")) return CUDA_ERROR_NOT_INITIALIZED
#define NEEDS_CONTEXT NEEDS_INIT; if (!current()) return fakeFailures++, CUDA_ERROR_INVALID_CONTEXT

static CUcontext current(void) { return depth ? stack[depth - 1] : NULL; }

static CUresult release(void *object, char letter) {
    if (!current() || !current()->alive) return CUDA_ERROR_INVALID_CONTEXT;
    if (strlen(fakeLog) < sizeof fakeLog - 32) sprintf(fakeLog + strlen(fakeLog), "%c%llu ", letter, current()->id);
    free(object);
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) { *version = CUDA_VERSION; return CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult error, const char **text) { (void)error; *text = ""; return CUDA_SUCCESS; }

CUresult cuCtxPushCurrent(CUcontext context) { stack[depth++] = context; return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext *context) {
    if (!depth) return CUDA_ERROR_INVALID_CONTEXT;
    *context = stack[--depth];
    return CUDA_SUCCESS;
}
CUresult cuCtxGetCurrent(CUcontext *context) { *context = current(); return CUDA_SUCCESS; }
CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
    if (!context && !(context = current())) return CUDA_ERROR_INVALID_CONTEXT;
    *id = context->id;
    return context->alive ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}
CUresult cuCtxCreate(CUcontext *context, CUctxCreateParams *params, unsigned flags, CUdevice device) {
    static unsigned long long made;
    (void)params, (void)flags;
    for (*context = contexts; (*context)->alive; ++*context) {}
    **context = (struct CUctx_st){++made, 1, device};
    return cuCtxPushCurrent(*context);
}
CUresult cuCtxDestroy(CUcontext context) {
    context->alive = 0;
    depth -= current() == context;
    return CUDA_SUCCESS;
}

static CUdeviceptr latest;
static size_t latestSize;
static int latestDevice;
CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    NEEDS_CONTEXT;
    latestSize = size, latest = *address = (CUdeviceptr)calloc(1, size), latestDevice = current()->device, fakeAlive++;
    return CUDA_SUCCESS;
}
CUresult cuMemFree(CUdeviceptr address) { return fakeAlive--, release((void *)address, 'm'); }
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
    NEEDS_CONTEXT;
    memcpy(to, (void *)from, size);
    return CUDA_SUCCESS;
}

/* A stream is any number. At most one captures, and each fence is logged as "from>to". */
static CUstream capturing;
static unsigned long long captures;
static CUgraph captured;
/* How many graphs there are, and the status of the next capture's end. A failure destroys its graph. */
int fakeGraphs, fakeEnding;
CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                     const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode) {
    (void)after, (void)edges, (void)count, (void)mode, capturing = stream, captured = graph, captures++;
    return CUDA_SUCCESS;
}
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    return cuGraphCreate(&captured, 0), cuStreamBeginCaptureToGraph(stream, captured, NULL, NULL, 0, mode);
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    CUresult status = fakeEnding;
    (void)stream, capturing = NULL, fakeEnding = 0, fakeGraphs -= !!status, *graph = status ? NULL : captured;
    return status;
}
CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                CUgraph *graph, const CUgraphNode **nodes,
                                const CUgraphEdgeData **edges, size_t *count) {
    (void)nodes, (void)edges, (void)count;
    if (graph) *graph = captured;
    *status = stream && stream == capturing, *id = captures;
    return CUDA_SUCCESS;
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    *status = stream && stream == capturing;
    return CUDA_SUCCESS;
}
/* Stream 1001 is on the second GPU, and any other in the current context. */
extern struct CUctx_st fakePrimary[2];
CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    return (size_t)stream == 1001 ? cuDevicePrimaryCtxRetain(context, 1) : cuCtxGetCurrent(context);
}
CUresult cuEventCreate(CUevent *event, unsigned flags) { (void)flags, *event = malloc(1), fakeAlive++; return CUDA_SUCCESS; }
CUresult cuEventDestroy(CUevent event) { free(event), fakeAlive--; return CUDA_SUCCESS; }
CUresult cuEventRecord(CUevent event, CUstream stream) { (void)event; fakeStream = stream; return CUDA_SUCCESS; }
CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) { (void)flags; return cuEventRecord(event, stream); }
CUresult cuEventQuery(CUevent event) { (void)event; return fakeBusy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS; }
CUresult cuStreamQuery(CUstream stream) { (void)stream; return cuEventQuery(NULL); }
CUresult cuStreamCreate(CUstream *stream, unsigned flags) { NEEDS_CONTEXT; (void)flags, *stream = malloc(1); return CUDA_SUCCESS; }
CUresult cuStreamDestroy(CUstream stream) { return release(stream, 's'); }
CUresult cuCtxSynchronize(void) { return strcat(fakeLog, "wait "), CUDA_SUCCESS; }
/* All graphs share what any has retained, until fakeEndGraphs. */
static struct { void *data; CUhostFn end; } retained[64];
static int retainedCount;
CUresult cuUserObjectCreate(CUuserObject *made, void *data, CUhostFn end, unsigned count, unsigned flags) {
    (void)made, (void)count, (void)flags, retained[retainedCount].data = data, retained[retainedCount++].end = end;
    return CUDA_SUCCESS;
}
CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags) {
    (void)graph, (void)object, (void)count, (void)flags;
    return CUDA_SUCCESS;
}
void fakeEndGraphs(void) {
    while (retainedCount) retainedCount--, retained[retainedCount].end(retained[retainedCount].data);
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    (void)event, (void)flags;
    sprintf(fakeLog + strlen(fakeLog), "%zu>%zu ", (size_t)fakeStream, (size_t)stream);
    return CUDA_SUCCESS;
}
CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream) {
    return fakeOrdered[0] = size, fakeOrdered[1] = (size_t)stream, fakeOrdered[2]++, size >> 40 ? CUDA_ERROR_OUT_OF_MEMORY : cuMemAlloc(address, size);
}
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) { (void)stream; return fakeAlive--, release((void *)address, 'q'); }

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    (void)stream;
    return cuMemcpyDtoH((void *)to, from, size);
}
CUresult cuStreamSynchronize(CUstream stream) { (void)stream; return CUDA_SUCCESS; }
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
    return (void)stream, memset((void *)to, value, size), CUDA_SUCCESS;
}
CUresult cuMemcpy2D(const CUDA_MEMCPY2D *copy) { (void)copy; return CUDA_SUCCESS; }
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    *module = calloc(1, sizeof **module);
    for (char *rest = (char *)image; *rest && !strchr(".", rest[strspn(rest, " ")]);) (*module)->sizes[(*module)->count++] = strtoul(rest, &rest, 10);
    return CUDA_SUCCESS;
}
CUresult cuModuleUnload(CUmodule module) { return release(module, 'k'); }
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    snprintf(module->asked, sizeof module->asked, "%s", name);
    *function = (CUfunction)module;
    return CUDA_SUCCESS;
}
CUresult cuFuncGetName(const char **name, CUfunction function) { *name = ((CUmodule)function)->asked; return CUDA_SUCCESS; }
CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
    CUmodule module = (CUmodule)function;
    if (index >= module->count) return fakeFailures++, CUDA_ERROR_INVALID_VALUE;
    *offset = 0, *size = module->sizes[index];
    return CUDA_SUCCESS;
}
CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream,
                        void **arguments, void **extra) {
    CUmodule module = (CUmodule)function;
    (void)extra, cuCtxGetDevice(&fakeDevice);
    if (bx * by * bz > 1024 || gy > 65535) return CUDA_ERROR_INVALID_VALUE;
    if (!gx || !gy || !gz || !bx || !by || !bz) return CUDA_ERROR_INVALID_VALUE;
    if (shared > (module->most_shared ? module->most_shared : 48 << 10)) return CUDA_ERROR_INVALID_VALUE;
    memcpy(fakeShape, (size_t[11]){gx, gy, gz, bx, by, bz, shared, (size_t)stream}, sizeof fakeShape);
    for (size_t i = 0, end = 0; i < module->count; end += module->sizes[i++]) {
        size_t size = module->sizes[i];
        if ((size_t)arguments[i] % (size & -size)) return CUDA_ERROR_MISALIGNED_ADDRESS;
        memcpy(fakeLaunched + end, arguments[i], size);
    }
    return CUDA_SUCCESS;
}
CUresult cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction function, void **arguments, void **extra) {
    CUresult status = cuLaunchKernel(function, c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY,
                                     c->blockDimZ, c->sharedMemBytes, c->hStream, arguments, extra);
    fakeWays[0] = fakeWays[1] = 0;
    for (CUlaunchAttribute *a = c->attrs; a < c->attrs + c->numAttrs; a++) {
        if (a->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            fakeShape[8] = a->value.clusterDim.x, fakeShape[9] = a->value.clusterDim.y, fakeShape[10] = a->value.clusterDim.z;
        if (a->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) fakeWays[0] = a->value.cooperative;
        if (a->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            fakeWays[1] = a->value.programmaticStreamSerializationAllowed;
    }
    return fakeWays[0] && c->gridDimX > 1000 ? CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE : status;
}

CUresult cuInit(unsigned flags) {
    return (void)flags, atoi(getenv("FAKE_DEVICES") ?: "1") ? (initialized = 1, CUDA_SUCCESS) : CUDA_ERROR_NO_DEVICE;
}
/* NVRTC asks this of any driver that it finds. */
CUresult cuGetExportTable(const void **table, const CUuuid *id) { (void)table, (void)id; return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuCtxGetDevice(CUdevice *device) {
    NEEDS_INIT;
    return current() ? (*device = current()->device, CUDA_SUCCESS) : CUDA_ERROR_INVALID_CONTEXT;
}
CUresult cuDeviceGetCount(int *count) { NEEDS_INIT; *count = atoi(getenv("FAKE_DEVICES") ?: "1"); return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { return depth -= !!depth, context ? cuCtxPushCurrent(context) : CUDA_SUCCESS; }
struct CUctx_st fakePrimary[2] = {{100, 0, 0}, {101, 0, 1}};
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    return (*context = &fakePrimary[device])->alive = 1, CUDA_SUCCESS;
}
/* Only the latest allocation is known. With `fakePeers`, all memory can be reached. */
int fakePeers;
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *keys, void **values, CUdeviceptr address) {
    if (*keys == CU_POINTER_ATTRIBUTE_CONTEXT && address - latest < latestSize) *(CUcontext *)*values = current();
    while (count-- && getenv("FAKE_DEVICES") && (fakePeers || address == latest)) {
        if (keys[count] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) *(int *)values[count] = CU_MEMORYTYPE_DEVICE;
        if (keys[count] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) *(int *)values[count] = latestDevice;
        if (keys[count] == CU_POINTER_ATTRIBUTE_DEVICE_POINTER && (fakePeers || latestDevice == current()->device))
            *(CUdeviceptr *)values[count] = address;
    }
    return CUDA_SUCCESS;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *a, void **b, unsigned c,
                           CUlibraryOption *d, void **e, unsigned f) {
    (void)a, (void)b, (void)c, (void)d, (void)e, (void)f;
    if (memcmp(image, ELFMAG, SELFMAG)) return CUDA_ERROR_INVALID_IMAGE;
    const Elf64_Ehdr *file = image;
    size_t size = file->e_shoff + file->e_shnum * sizeof(Elf64_Shdr);
    *library = calloc(1, sizeof **library);
    (*library)->cubin = memcpy(malloc(size), image, size);
    return CUDA_SUCCESS;
}
CUresult cuLibraryUnload(CUlibrary library) {
    while (library->count--) free(library->kernels[library->count].loaded);
    free(library->cubin), free(library);
    return CUDA_SUCCESS;
}
/* The section .nv.info.<symbol> is a list of attributes, and each parameter has one of kind 0x17. */
static void findKernels(CUlibrary library) {
    Elf64_Ehdr *file = (Elf64_Ehdr *)library->cubin;
    Elf64_Shdr *sections = (Elf64_Shdr *)(library->cubin + file->e_shoff);
    for (Elf64_Shdr *each = sections; each < sections + file->e_shnum; each++) {
        char *name = library->cubin + sections[file->e_shstrndx].sh_offset + each->sh_name;
        if (strncmp(name, ".nv.info.", 9)) continue;
        CUmodule found = &library->kernels[library->count++];
        found->name = name + 9;
        unsigned short *at = (unsigned short *)(library->cubin + each->sh_offset);
        for (unsigned short *end = at + each->sh_size / 2; at < end; at += 2 + ((*at & 0xff) == 4) * at[1] / 2)
            if (*at == 0x1704) found->sizes[at[4]] = at[7] >> 2, found->count++;
    }
}
CUresult cuLibraryGetKernelCount(unsigned *count, CUlibrary library) {
    if (!library->count) findKernels(library);
    *count = library->count;
    return CUDA_SUCCESS;
}
CUresult cuLibraryEnumerateKernels(CUkernel *kernels, unsigned count, CUlibrary library) {
    while (count--) kernels[count] = (CUkernel)&library->kernels[count];
    return CUDA_SUCCESS;
}
CUresult cuKernelGetName(const char **name, CUkernel kernel) { *name = ((CUmodule)kernel)->name; return CUDA_SUCCESS; }
CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *symbol) {
    unsigned count;
    for (cuLibraryGetKernelCount(&count, library); count--;)
        if (!strcmp(library->kernels[count].name, symbol)) return *kernel = (CUkernel)&library->kernels[count], CUDA_SUCCESS;
    return CUDA_ERROR_NOT_FOUND;
}
CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size) {
    return cuFuncGetParamInfo((CUfunction)kernel, index, offset, size);
}
/* A function is told from a library's kernel by having no name. */
CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
    CUmodule it = (CUmodule)kernel;
    if (!it->loaded) it->loaded = memcpy(malloc(sizeof *it), it, sizeof *it), it->loaded->name = NULL,
        snprintf(it->loaded->asked, sizeof it->asked, "%s", it->name);
    *function = (CUfunction)it->loaded;
    return CUDA_SUCCESS;
}
CUresult cuGraphCreate(CUgraph *graph, unsigned flags) { (void)flags, *graph = malloc(1), fakeGraphs++; return CUDA_SUCCESS; }
CUresult cuGraphDestroy(CUgraph graph) { free(graph), fakeGraphs--, fakeDevice = -1, cuCtxGetDevice(&fakeDevice); return CUDA_SUCCESS; }
CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS *given) {
    CUmodule module = (CUmodule)given->func;
    (void)node, (void)graph, (void)after, (void)count;
    if (module->name) return fakeFailures++, CUDA_ERROR_INVALID_HANDLE;
    for (size_t i = 0; i < module->count; i++) (void)*(volatile char *)given->kernelParams[i];
    return CUDA_SUCCESS;
}
CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device) {
    (void)device;
    if (value > MOST_SHARED) return CUDA_ERROR_INVALID_VALUE;
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) ((CUmodule)kernel)->most_shared = value;
    return CUDA_SUCCESS;
}
CUresult cuKernelGetAttribute(int *value, CUfunction_attribute key, CUkernel kernel, CUdevice device) {
    size_t granted = ((CUmodule)kernel)->most_shared;
    (void)device, *value = key == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0;
    if (key == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) *value = granted ?: 48 << 10;
    return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute key, CUdevice device) {
    static const int known[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9, [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 125,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024, [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = 1024, [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = 0x7fffffff, [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = 65535,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = 65535, [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = MOST_SHARED,
    };
    (void)device, *value = known[key];
    return CUDA_SUCCESS;
}
CUresult cuStreamGetId(CUstream stream, unsigned long long *id) {
    *id = (size_t)stream;
    return CUDA_SUCCESS;
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void *source, size_t size, CUstream stream) {
    fakeStream = stream, memcpy((void *)target, source, size);
    return CUDA_SUCCESS;
}
CUresult cuFuncGetAttribute(int *value, CUfunction_attribute key, CUfunction function) {
    return cuKernelGetAttribute(value, key, (CUkernel)function, 0);
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *count, CUfunction function, int threads, size_t shared) {
    return (void)function, *count = shared ? MOST_SHARED / (int)shared : 2048 / threads, CUDA_SUCCESS;
}
CUresult cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges,
                        size_t count, CUgraphNodeParams *given) {
    static size_t nodes;
    static CUgraph bodies[2] = {(CUgraph)4096, (CUgraph)8192};
    (void)graph, (void)after, (void)edges, (void)count, *node = (CUgraphNode)++nodes;
    if (given->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) given->conditional.phGraph_out = bodies;
    return CUDA_SUCCESS;
}
/* The map has the type, the rank and the swizzle; then each axis's length, stride and box. */
CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *lengths, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave a, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion b, CUtensorMapFloatOOBfill c) {
    cuuint64_t *at = map->opaque;
    (void)address, (void)steps, (void)a, (void)b, (void)c, *at++ = type, *at++ = rank, *at++ = swizzle;
    if (rank > 4 || (swizzle && box[0] > 64) || box[0] % 4) return CUDA_ERROR_INVALID_VALUE;
    for (unsigned i = 0; i < rank; i++) {
        if (box[i] > 256) return CUDA_ERROR_INVALID_VALUE;
        *at++ = lengths[i], *at++ = i ? strides[i - 1] : 0, *at++ = box[i];
    }
    return CUDA_SUCCESS;
}

/* Only the latest allocation can be shared, and its handle is its address. */
CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *size, CUdeviceptr address) {
    if (base) *base = latest;
    if (size) *size = latestSize;
    return address - latest < latestSize ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) { return memcpy(handle, &address, 8), CUDA_SUCCESS; }
CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    return (void)flags, memcpy(address, &handle, 8), strcat(fakeLog, "open "), CUDA_SUCCESS;
}
CUresult cuIpcCloseMemHandle(CUdeviceptr address) { return (void)address, strcat(fakeLog, "close "), CUDA_SUCCESS; }
CUresult cuDeviceGetUuid(CUuuid *id, CUdevice device) { return memset(id, device + 1, sizeof *id), CUDA_SUCCESS; }

/* Virtual memory is the host's, so what is not mapped cannot be touched. */
enum { GRANULARITY = 1 << 16 };
/* The bytes that are reserved and mapped, and how many handles there are. */
long fakeVirtual[3];
CUresult cuMemGetAllocationGranularity(size_t *size, const CUmemAllocationProp *a, CUmemAllocationGranularity_flags b) {
    return (void)a, (void)b, *size = GRANULARITY, CUDA_SUCCESS;
}
CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t a, CUdeviceptr b, unsigned long long c) {
    void *made = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (made == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
    return (void)a, (void)b, (void)c, *address = (CUdeviceptr)made, fakeVirtual[0] += size, CUDA_SUCCESS;
}
CUresult cuMemAddressFree(CUdeviceptr address, size_t size) { return fakeVirtual[0] -= size, munmap((void *)address, size); }
CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *a, unsigned long long b) {
    if (size % GRANULARITY || size >> 30) return size % GRANULARITY ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_OUT_OF_MEMORY;
    return (void)a, (void)b, *handle = ++fakeVirtual[2], CUDA_SUCCESS;
}
CUresult cuMemRelease(CUmemGenericAllocationHandle handle) { return (void)handle, fakeVirtual[2]--, CUDA_SUCCESS; }
CUresult cuMemMap(CUdeviceptr address, size_t size, size_t a, CUmemGenericAllocationHandle b, unsigned long long c) {
    return (void)address, (void)a, (void)b, (void)c, fakeVirtual[1] += size, CUDA_SUCCESS;
}
CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access, size_t count) {
    return (void)count, mprotect((void *)address, size, access->flags);
}
CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
    return fakeVirtual[1] -= size, strcat(fakeLog, "unmap "), mprotect((void *)address, size, PROT_NONE);
}
