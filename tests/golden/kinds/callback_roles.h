#include "common.h"

typedef struct { int width, height; } extent_t;
typedef int (*source_t)(unsigned char *into, size_t room, size_t *used, void *context);
typedef void (*rows_t)(int count, const char **cells, const short *widths, extent_t *extent);

int drain(source_t source, void *context);
int tabulate(rows_t rows);
int announce(int (*listener)(const char *text, int length, const char *note));
