#include "common.h"

int code_of(char job, signed char side);
