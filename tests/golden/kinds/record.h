#include "common.h"

typedef struct { int x, y, z; } point_t;

int volume(point_t corner);
int sum_of(const point_t *point);
void negate(point_t *point);
