#include "acme.h"

acme_status acme_mean(const double *values, int count, double *mean) {
    if (count <= 0) return ACME_EMPTY;
    *mean = 0;
    for (int i = 0; i < count; i++) *mean += values[i] / count;
    return ACME_OK;
}
