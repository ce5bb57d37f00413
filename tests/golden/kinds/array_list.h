#include "common.h"

void fill_each(void **buffers, const size_t *sizes, size_t count, char with);
