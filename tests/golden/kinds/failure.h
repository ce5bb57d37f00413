#include "common.h"

typedef struct { status_t status; int detail; } verdict_t;

int open_slot(int slot);
box_t find_box(int size);
int lock_slot(int slot);
long seek_slot(long offset);
size_t pack_size(size_t size);
unsigned is_failure(size_t code);
int check_slot(int slot);
verdict_t judge(int code);
verdict_t connect_box(int size, box_t *box);
