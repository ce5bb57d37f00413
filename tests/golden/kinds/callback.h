#include "common.h"

int apply(int (*function)(int), int value);
status_t defer(void (*function)(void *), void *data, int refuse);
void run_deferred(void);
