#include "common.h"

int scaled_sum(double alpha, const float *values, int count);
int at_most(int limit, int *spare);
void copy_rows(void *to, const void *from, size_t size);
int first_byte(const void *code);
size_t box_weigh(box_t box, box_t other);
