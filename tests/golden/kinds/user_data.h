#include "common.h"

void each_digit(void (*visit)(void *data, int digit), void *data);
