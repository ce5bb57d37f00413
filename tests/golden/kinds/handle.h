#include "common.h"

typedef struct lid *lid_t;
typedef void TIN;

int size_or(box_t box, int otherwise);
void box_double(box_t box);
lid_t box_get_lid(box_t box);
int either_size(box_t box);
TIN *tin_open(int size);
int tin_size(TIN *tin);
void tin_shut(TIN *tin);
