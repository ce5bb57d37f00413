/* A driver whose device memory is ordinary memory. It is compiled against the real cuda.h.
 *
 * A module's image is text: the size of each parameter of its one kernel. A launch copies the
 * arguments, packed, to `fakeLaunched`. `fakeLog` tells what was freed, and in which context.
 */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CUctx_st { unsigned long long id; int alive; };
struct CUmod_st { size_t count, sizes[16]; };

/* Few, so that a destroyed context's address is given out again, as the real driver does. */
static struct CUctx_st contexts[4];
static __thread CUcontext stack[8];
static __thread int depth;

char fakeLog[256];
unsigned char fakeLaunched[512];

static CUcontext current(void) { return depth ? stack[depth - 1] : NULL; }

static CUresult release(void *object, char letter) {
    if (!current() || !current()->alive) return CUDA_ERROR_INVALID_CONTEXT;
    sprintf(fakeLog + strlen(fakeLog), "%c%llu ", letter, current()->id);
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
    *id = context->id;
    return context->alive ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}
CUresult cuCtxCreate(CUcontext *context, CUctxCreateParams *params, unsigned flags, CUdevice device) {
    static unsigned long long made;
    (void)params, (void)flags, (void)device;
    for (*context = contexts; (*context)->alive; ++*context) {}
    **context = (struct CUctx_st){++made, 1};
    return cuCtxPushCurrent(*context);
}
CUresult cuCtxDestroy(CUcontext context) {
    context->alive = 0;
    depth -= current() == context;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    if (!current()) return CUDA_ERROR_INVALID_CONTEXT;
    *address = (CUdeviceptr)calloc(1, size);
    return CUDA_SUCCESS;
}
CUresult cuMemFree(CUdeviceptr address) { return release((void *)address, 'm'); }
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
    memcpy(to, (void *)from, size);
    return CUDA_SUCCESS;
}

/* A stream is any number. At most one captures, and each fence is logged as "from>to". */
static CUstream capturing, recorded;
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
CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) { (void)stream; return cuCtxGetCurrent(context); }
CUresult cuEventCreate(CUevent *event, unsigned flags) { (void)flags; *event = (CUevent)1; return CUDA_SUCCESS; }
CUresult cuEventDestroy(CUevent event) { (void)event; return CUDA_SUCCESS; }
CUresult cuEventRecord(CUevent event, CUstream stream) { (void)event; recorded = stream; return CUDA_SUCCESS; }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    (void)event, (void)flags;
    sprintf(fakeLog + strlen(fakeLog), "%zu>%zu ", (size_t)recorded, (size_t)stream);
    return CUDA_SUCCESS;
}
CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream) { (void)stream; return cuMemAlloc(address, size); }
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) { (void)stream; return release((void *)address, 'q'); }

CUresult cuMemcpy2D(const CUDA_MEMCPY2D *copy) { (void)copy; return CUDA_SUCCESS; }
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    *module = calloc(1, sizeof **module);
    for (char *rest = (char *)image; *rest;) (*module)->sizes[(*module)->count++] = strtoul(rest, &rest, 10);
    return CUDA_SUCCESS;
}
CUresult cuModuleUnload(CUmodule module) { return release(module, 'k'); }
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    (void)name;
    *function = (CUfunction)module;
    return CUDA_SUCCESS;
}
CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
    CUmodule module = (CUmodule)function;
    if (index >= module->count) return CUDA_ERROR_INVALID_VALUE;
    *offset = 0, *size = module->sizes[index];
    return CUDA_SUCCESS;
}
CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream,
                        void **arguments, void **extra) {
    CUmodule module = (CUmodule)function;
    (void)shared, (void)stream, (void)extra;
    if (!gx || !gy || !gz || !bx || !by || !bz) return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0, end = 0; i < module->count; end += module->sizes[i++]) {
        size_t size = module->sizes[i];
        if ((size_t)arguments[i] % (size & -size)) return CUDA_ERROR_MISALIGNED_ADDRESS;
        memcpy(fakeLaunched + end, arguments[i], size);
    }
    return CUDA_SUCCESS;
}
