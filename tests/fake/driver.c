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
/* How many questions about a kernel's parameters have failed. */
int fakeFailures;
/* How many allocations and events there are, and whether the streams still have work. */
int fakeAlive, fakeBusy;
/* The current GPU at the last launch, or the end of a graph; -1 if there was no context. */
int fakeDevice;
/* That of the last event, or copy. */
CUstream fakeStream;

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
static int latestDevice;
CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    if (!current()) return CUDA_ERROR_INVALID_CONTEXT;
    latest = *address = (CUdeviceptr)calloc(1, size), latestDevice = current()->device, fakeAlive++;
    return CUDA_SUCCESS;
}
CUresult cuMemFree(CUdeviceptr address) { return fakeAlive--, release((void *)address, 'm'); }
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
    memcpy(to, (void *)from, size);
    return CUDA_SUCCESS;
}

/* A stream is any number. At most one captures, and each fence is logged as "from>to". */
static CUstream capturing;
static unsigned long long captures;
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    (void)mode, capturing = stream, captures++;
    return CUDA_SUCCESS;
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    (void)stream, capturing = NULL, *graph = NULL;
    return CUDA_SUCCESS;
}
CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                CUgraph *graph, const CUgraphNode **nodes,
                                const CUgraphEdgeData **edges, size_t *count) {
    (void)graph, (void)nodes, (void)edges, (void)count;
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
CUresult cuStreamCreate(CUstream *stream, unsigned flags) { (void)flags, *stream = malloc(1); return CUDA_SUCCESS; }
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
CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream) { (void)stream; return cuMemAlloc(address, size); }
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
    for (CUlaunchAttribute *a = c->attrs; a < c->attrs + c->numAttrs; a++)
        if (a->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            fakeShape[8] = a->value.clusterDim.x, fakeShape[9] = a->value.clusterDim.y, fakeShape[10] = a->value.clusterDim.z;
    return status;
}

CUresult cuInit(unsigned flags) { (void)flags; return CUDA_SUCCESS; }
/* NVRTC asks this of any driver that it finds. */
CUresult cuGetExportTable(const void **table, const CUuuid *id) { (void)table, (void)id; return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuCtxGetDevice(CUdevice *device) {
    return current() ? (*device = current()->device, CUDA_SUCCESS) : CUDA_ERROR_INVALID_CONTEXT;
}
CUresult cuDeviceGetCount(int *count) { *count = atoi(getenv("FAKE_DEVICES") ?: "1"); return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { return depth -= !!depth, context ? cuCtxPushCurrent(context) : CUDA_SUCCESS; }
struct CUctx_st fakePrimary[2] = {{100, 0, 0}, {101, 0, 1}};
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    return (*context = &fakePrimary[device])->alive = 1, CUDA_SUCCESS;
}
/* Only the latest allocation is known. With `fakePeers`, all memory can be reached. */
int fakePeers;
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *keys, void **values, CUdeviceptr address) {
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
CUresult cuGraphCreate(CUgraph *graph, unsigned flags) { (void)flags, *graph = malloc(1); return CUDA_SUCCESS; }
CUresult cuGraphDestroy(CUgraph graph) { free(graph), fakeDevice = -1, cuCtxGetDevice(&fakeDevice); return CUDA_SUCCESS; }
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
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) ((CUmodule)kernel)->most_shared = value;
    return CUDA_SUCCESS;
}
CUresult cuKernelGetAttribute(int *value, CUfunction_attribute key, CUkernel kernel, CUdevice device) {
    (void)key, (void)kernel, (void)device, *value = 48 << 10;
    return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute key, CUdevice device) {
    (void)device, *value = key == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0;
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
