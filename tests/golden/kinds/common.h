/* What the headers of the kinds share. tests/toy/kinds.c implements them all. */
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef enum { STATUS_OK, STATUS_INVALID, STATUS_BUSY, STATUS_ASLEEP } status_t;
typedef struct box *box_t;

box_t box_create(int size);
int box_get_size(box_t box);
void box_destroy(box_t box);
/* How many things have been freed since the last call. */
int count_freed(void);
