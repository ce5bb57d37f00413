#include "common.h"

typedef struct queue *queue_t;

size_t address_used(void *data, size_t size, queue_t queue);
size_t address_kept(void *data);
size_t address_staged(box_t box, const float *data, int count, queue_t queue);
