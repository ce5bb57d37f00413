#include "common.h"

typedef struct { box_t box; } parcel_t;
struct crate;

void crate_create(struct crate **crate, int size);
void crate_destroy(struct crate *crate);
void box_point_at(box_t box, int slot, box_t other);
void box_imitate(box_t box, box_t other);
void box_swallow(box_t box, const parcel_t *parcel);
box_t box_clone(box_t box);
