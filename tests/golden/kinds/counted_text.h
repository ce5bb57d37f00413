#include "common.h"

#include <uchar.h>

int count_nuls(const char *text, size_t length);
int count_units(const char16_t *text);
const wchar_t *wide_greeting(void);
