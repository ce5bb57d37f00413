#include "common.h"

void *next_byte(void *where);
