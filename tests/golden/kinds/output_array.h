#include "common.h"

void squares(int *items, int room, int *count);
void primes(short *items, size_t *count);
void evens(int *items, int *count);
void spell(char *text, int room);
void lend(const int **items, const void **data, size_t *count);
