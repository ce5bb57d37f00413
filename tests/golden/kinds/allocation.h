#include "common.h"

typedef struct { void *start; size_t pitch; } pitched_t;

void take(void **memory, size_t size);
void take_rows(pitched_t *rows, size_t height);
void give_back(void *memory);
void give_back_later(void *memory);
void box_again(box_t box, box_t *same);
