#include "common.h"

float on_host(const float *values, int count);
float anywhere(const float *values, int count);
void on_device(void *values, int is_double);
size_t up_to_zero(const void *data);
size_t box_room(box_t box, int each);
void box_fill(box_t box, void *data);
void box_clear(box_t box, void *data);
void watch(void *data);
void unwatch(void *data);
