#include "common.h"

size_t copy_shorts(short *to, const void *from, size_t count);
