#include "common.h"

typedef struct kernel *kernel_t;

kernel_t get_kernel(void);
status_t kernel_get_param_info(kernel_t kernel, size_t index, size_t *offset, size_t *size);
double launch(kernel_t kernel, void **arguments);
