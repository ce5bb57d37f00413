#include "common.h"

#define OPTION_LEVEL 1
#define OPTION_RATIO 2
#define OPTION_LABEL 3
#define OPTION_SINK 4
#define OPTION_BOX 5
#define OPTION_SECRET 6

typedef int choice_t;
typedef long (*sink_t)(const char *data, size_t size);

long set_option(box_t box, choice_t option, ...);
void get_option(choice_t option, ...);
double halve_next(int unused, ...);
