#include "common.h"

typedef struct { box_t *boxes; int count; } shelf_t;

void box_open_shelf(box_t box, shelf_t *shelf);
