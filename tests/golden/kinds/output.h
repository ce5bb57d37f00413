#include "common.h"

typedef struct { int low, high; } range_t;

void tell(int *is_set, range_t *range, void *number, const char **name, box_t *none);
void make_name(char **name);
char *copy_name(void);
void free_name(void *name);
