#include "common.h"

double halved(const double *value);
void advance(long *position);
