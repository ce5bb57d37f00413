#include "common.h"

void take(void **memory, size_t size);
void give_back(void *memory);
void give_back_later(void *memory);
void box_again(box_t box, box_t *same);
