#include "common.h"

typedef enum { SIDE_LEFT = -1, SIDE_RIGHT = 1 } side_t;
typedef enum { SPAN_NEAR = 1, SPAN_FAR = 1L << 40 } span_t;

side_t opposite(side_t side);
long reach(span_t span, int side);
