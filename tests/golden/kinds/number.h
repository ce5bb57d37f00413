#include "common.h"

double weigh(int8_t small, unsigned count, int64_t wide, float ratio, _Bool twice);
int shifted(int value, int by, int spare);
