#include "it.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct it_box { int mode; };
char noted[4096];

#define NOTE(...) snprintf(noted + strlen(noted), sizeof noted - strlen(noted), __VA_ARGS__)
static const int SIZES[] = {4, 8, 2, 8, 4};

/* In mode 1, a scalar is an array, of which only the address is the same for both callers. */
static void note_scalar(it_box_t box, it_type type, const unsigned char *scalar) {
    if (box->mode == 1) NOTE("%p ", scalar);
    else for (int i = 0; i < SIZES[type % 5]; i++) NOTE("%02x", scalar[i]);
}

it_status it_create(it_box_t *box) { return !(*box = calloc(1, sizeof **box)); }
it_status it_destroy(it_box_t box) { return free(box), 0; }
it_status it_set_mode(it_box_t box, int mode) { return box->mode = mode, 0; }
it_status it_get_mode(it_box_t box, int *mode) { return *mode = box->mode, 0; }
it_status it_need(it_box_t box, int n, size_t *size) { return *size = 4 * n * (1 + box->mode), n < 0; }

it_status it_integers(int8_t a, uint8_t b, int16_t c, int32_t d, uint32_t e, int64_t f, uint64_t g, it_type h) {
    return NOTE("%d %d %d %d %u %ld %lu %u", a, b, c, d, e, f, g, h), d == 16;
}
long it_reals(float a, int b, double c, float d, long e) { return NOTE("%a %d %a %a", a, b, c, d), e; }
it_status it_many(long a, long b, long c, long d, long e, long f, long g, double x, long h, int i) {
    return NOTE("%ld %ld %ld %ld %ld %ld %ld %a %ld %d", a, b, c, d, e, f, g, x, h, i), 0;
}
it_status it_text(const char *text, void *address, it_stream_t stream) {
    return NOTE("%s %p %p", text ? text : "NULL", address, (void *)stream), 0;
}
it_status it_record(const it_pair *pair, it_pair *changed, it_pair *made) {
    if (pair) NOTE("%d %a", pair->a, pair->b), *made = *pair;
    return made->a += changed->a, 0;
}
it_status it_lists(int count, const int *dims, const double *weights, const float *values) {
    for (int i = 0; i < count; i++) NOTE("%d %a ", dims[i], weights ? weights[i] : -1);
    return NOTE("%p", (void *)values), 0;
}
it_status it_matrix(it_box_t box, it_type type, int m, int n, const void *alpha, void *a, int lda) {
    return note_scalar(box, type, alpha), NOTE(" %d %d %p %d", m, n, a, lda), 0;
}
it_status it_copy(void *to, const void *from, size_t count) { return NOTE("%p %p %zu", to, from, count), 0; }
it_status it_fill(uint32_t *to, int count, int unused) { return NOTE("%p %d", (void *)to, count), 0; }
it_status it_work(it_box_t box, int n, void *work, size_t size, void *scratch, size_t scratch_size) {
    return NOTE("%d %p %zu %p %zu", n, work, size, scratch, scratch_size), 0;
}
it_status it_dot(it_box_t box, it_type type, void *result, void *both) {
    note_scalar(box, type, result), note_scalar(box, type, both);
    if (box->mode != 1) memcpy(result, both, SIZES[type % 5]), memset(both, 60, SIZES[type % 5]);
    return 0;
}
it_status it_outputs(int x, int *a, uint64_t *b, float *c, it_type *d, int *e) {
    return NOTE("%d", x), *a = x, *b = x, *c = x / 3.f, *d = x & 7, *e = x & 1, x == 2;
}
it_status it_buffers(unsigned n, int *values, char *name, int *count) {
    for (unsigned i = 0; i < n; i++) values[i] += i;
    return NOTE("%u %d", n, (*count)++), strcpy(name, "name"), 0;
}
it_status it_ready(int status) { return NOTE("%d", status), status; }
