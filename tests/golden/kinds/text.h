#include "common.h"

size_t letters(const char *text, const char *suffix);
void box_label(box_t box, const char *label);
const char *box_get_label(box_t box);
