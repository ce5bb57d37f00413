#include "common.h"

int exists(const char *file);
