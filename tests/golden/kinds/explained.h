#include "common.h"

status_t tile(int width, const int *steps, int count);
