typedef enum { ACME_OK, ACME_EMPTY } acme_status;

acme_status acme_mean(const double *values, int count, double *mean);

static inline int acme_is_even(int number) { return number % 2 == 0; }
