#include "common.h"

typedef enum { DIAL_COUNT, DIAL_RATE } dial_t;

void set_dial(dial_t dial, const void *value, size_t size);
void get_dial(dial_t dial, void *value, size_t size);
void get_dials(const dial_t *dials, int count, void **values, size_t *sizes);
