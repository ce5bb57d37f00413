#include "common.h"

typedef struct solver *solver_t;
typedef struct lane *lane_t;

void solver_create(solver_t *solver);
void solver_destroy(solver_t solver);
lane_t solver_get_stream(solver_t solver);
void solver_set_stream(solver_t solver, lane_t lane);
size_t solver_need(solver_t solver, long n);
/* These fill their workspaces, and give the sum of the sizes. */
long solver_typed(solver_t solver, long n, float *work);
long solver_sized(solver_t solver, long n, void *work, size_t size, void *on_host, size_t host_size);
long lane_asked(long n, lane_t lane, void *work, size_t size);
