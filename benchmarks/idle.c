/* Libraries that do nothing, so that a call's time is all its binding's.
 *
 * idle.py adds a function that returns zero for each symbol that is not here.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define GIVES(name, type, value) int name(type *out) { *out = value; return 0; }
#define MAKES(name) int name(uintptr_t *out) { *out = next += 256; return 0; }

static uintptr_t next = 1 << 20;

GIVES(cuDriverGetVersion, int, 13000)
GIVES(cuDeviceGetCount, int, 1)
GIVES(cuCtxGetCurrent, uintptr_t, 256)
MAKES(cuEventCreate) MAKES(cuStreamCreate) MAKES(cuMemAlloc_v2) MAKES(cuMemAllocAsync)
MAKES(cuModuleLoadData) MAKES(cuModuleGetFunction) MAKES(cublasCreate_v2)
MAKES(cublasLtCreate) MAKES(cudnnCreate)

int cuStreamGetCtx(void *stream, uintptr_t *context) { (void)stream; return cuCtxGetCurrent(context); }
int cublasGetProperty(int part, int *value) { *value = part ? 0 : 13; return 0; }

/* Of the benchmark's one kernel. */
int cuFuncGetParamInfo(void *kernel, size_t index, size_t *offset, size_t *size) {
    (void)kernel, *offset = 0, *size = index < 2 ? 8 : 4;
    return index > 3;
}

/* How cuda.bindings finds each function: the latest version of it. */
int cuGetProcAddress_v2(const char *name, void **function) {
    void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    char versioned[256];
    *function = NULL;
    for (int version = 5; version && !*function; version--) {
        snprintf(versioned, sizeof versioned, version > 1 ? "%s_v%d" : "%s", name, version);
        *function = dlsym(self, versioned);
    }
    return 0;
}
