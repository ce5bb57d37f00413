#include "common.h"

size_t scratch_size(void *scratch, size_t size);
size_t float_bytes(const void *floats, int size);
void read_into(void *data, size_t *size);
