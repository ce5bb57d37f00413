#include "common.h"

typedef struct queue *queue_t;

size_t queue_address(queue_t queue);
