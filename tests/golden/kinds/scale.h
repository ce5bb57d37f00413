#include "common.h"

double scaled(const void *alpha, box_t box);
