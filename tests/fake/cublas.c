/* Enough of cuBLAS to have a pointer mode and a stream. It is compiled against the real cublas_v2.h. */
#include <cublas_v2.h>
#include <dlfcn.h>
#include <stdlib.h>

struct cublasContext { cublasPointerMode_t mode; cudaStream_t stream; void *workspace; };

/* Of the last cublasSscal: the stream and the workspace. Then the count of cublasSetStream. */
size_t fakeRan[3];
int fakeDevice;

cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value) {
    *value = type == MAJOR_VERSION ? CUBLAS_VER_MAJOR : 0;
    return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    *handle = calloc(1, sizeof **handle);
    return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
    handle->mode = mode;
    return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasGetPointerMode(cublasHandle_t handle, cublasPointerMode_t *mode) {
    *mode = handle->mode;
    return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSscal(cublasHandle_t handle, int n, const float *alpha, float *x, int incx) {
    fakeRan[0] = (size_t)handle->stream, fakeRan[1] = (size_t)handle->workspace;
    int (*get_device)(int *) = dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), "cuCtxGetDevice");
    get_device(&fakeDevice);
    while (n--) x[n * incx] *= *alpha;
    return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSdot(cublasHandle_t handle, int n, const float *x, int incx, const float *y,
                          int incy, float *result) {
    (void)handle;
    for (*result = 0; n--;) *result += x[n * incx] * y[n * incy];
    return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t *stream) {
    *stream = handle->stream;
    return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    handle->stream = stream, handle->workspace = NULL, fakeRan[2]++;
    return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t size) {
    (void)size, handle->workspace = workspace;
    return CUBLAS_STATUS_SUCCESS;
}
/* Of matrices with one element. */
cublasStatus_t cublasSmatinvBatched(cublasHandle_t handle, int n, const float *const a[], int lda,
                                    float *const inverse[], int ldi, int *info, int count) {
    (void)handle, (void)n, (void)lda, (void)ldi;
    while (count--) *inverse[count] = 1 / *a[count], info[count] = !*a[count];
    return CUBLAS_STATUS_SUCCESS;
}
