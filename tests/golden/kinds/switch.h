#include "common.h"

int step_by(int from, int step);
