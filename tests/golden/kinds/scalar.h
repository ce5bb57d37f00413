#include "common.h"

float twice(const float *alpha, int on_device);
int pair_sum(const void *pair);
