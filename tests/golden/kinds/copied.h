#include "common.h"

typedef struct { int low, high; } bounds_t;

const char *peek_data(size_t *length);
const unsigned char *peek_name(int exists);
short *list_squares(int count);
const bounds_t *find_range(int exists);
void take_data(void **data, int *length);
char *join_twice(const char *text);
void *make_block(size_t size);
void drop_block(void *block);
long read_some(void *into, size_t room, long count);
void squeeze(unsigned char *into, unsigned long *room, const void *data, size_t size);
