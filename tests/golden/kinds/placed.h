#include "common.h"

box_t box_create_on_host(int size);
void draw(box_t box, float *numbers, size_t count);
void draw_where(int is_remote, void *data, size_t size);
