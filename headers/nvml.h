// nvml.h has no minor version, so the runtime of the same release supplies one.
#include <cuda_runtime_api.h>
#include <nvml.h>
