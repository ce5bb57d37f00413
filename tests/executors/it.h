/* A function for each step of the C module. Each notes what it is given, in `noted`. */
#include <stddef.h>
#include <stdint.h>

typedef int it_status;
typedef enum { IT_FLOAT, IT_DOUBLE, IT_HALF, IT_COMPLEX, IT_INT } it_type;
typedef enum { IT_OTHER = 1 } it_other;
typedef struct it_box *it_box_t;
typedef struct it_stream *it_stream_t;
typedef struct { int a; double b; } it_pair;

extern char noted[4096];

it_status it_create(it_box_t *box);
it_status it_destroy(it_box_t box);
it_status it_set_mode(it_box_t box, int mode);
it_status it_get_mode(it_box_t box, int *mode);
it_status it_need(it_box_t box, int n, size_t *size);

it_status it_integers(int8_t a, uint8_t b, int16_t c, int32_t d, uint32_t e, int64_t f, uint64_t g, it_type h);
long it_reals(float a, int b, double c, float d, long e);
it_status it_many(long a, long b, long c, long d, long e, long f, long g, double x, long h, int i);
it_status it_text(const char *text, void *address, it_stream_t stream);
it_status it_record(const it_pair *pair, it_pair *changed, it_pair *made);
it_status it_lists(int count, const int *dims, const double *weights, const float *values);
it_status it_matrix(it_box_t box, it_type type, int m, int n, const void *alpha, void *a, int lda);
it_status it_copy(void *to, const void *from, size_t count);
it_status it_fill(uint32_t *to, int count, int unused);
it_status it_work(it_box_t box, int n, void *work, size_t size, void *scratch, size_t scratch_size);
it_status it_dot(it_box_t box, it_type type, void *result, void *both);
it_status it_outputs(int x, int *a, uint64_t *b, float *c, it_type *d, int *e);
it_status it_buffers(unsigned n, int *values, char *name, int *count);
it_status it_ready(int status);
