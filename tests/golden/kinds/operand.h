#include "common.h"

void box_copy(box_t box, const void *from, void *to);
