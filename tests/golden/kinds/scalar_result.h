#include "common.h"

typedef enum { WIDTH_SINGLE, WIDTH_DOUBLE } width_t;

void square(double *value, int on_device, double *root);
void get_pi(width_t *width, void *value);
