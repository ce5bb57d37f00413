#include "common.h"

typedef enum { OPTION_LEVEL, OPTION_LOG } option_t;

size_t configure(unsigned count, option_t *options, void **values);
