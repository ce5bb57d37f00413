#include "common.h"

typedef struct { unsigned char bytes[64]; } slab_t;

void slab_init(box_t box, slab_t *slab);
void slab_end(box_t box, const slab_t *slab);
