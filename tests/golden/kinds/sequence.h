#include "common.h"

struct rack;

int dot(const int *left, const int *right, int count);
int second(const short *items);
size_t total_letters(const char **words, size_t count);
void rack_create(struct rack **rack);
void rack_set(struct rack *rack, const int *heights, int count);
void rack_destroy(struct rack *rack);
