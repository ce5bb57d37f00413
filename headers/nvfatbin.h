// nvFatbin.h has no version macro, so the runtime of the same release supplies one.
#include <cuda_runtime_api.h>
#include <nvFatbin.h>
