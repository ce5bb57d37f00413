#include "common.h"

typedef struct { int *items; unsigned count; void *rows; size_t width, pitch; } table_t;

int table_total(const table_t *table, int height);
int tables_total(const table_t *tables, int count, int height);
