#include "common.h"

status_t poll_with(int status);
status_t peek(int status);
int undeclared();
int hidden(void);
