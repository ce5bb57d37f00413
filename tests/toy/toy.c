/* Its "device" memory is ordinary memory, so that marshalling can be tested with no GPU. */
#include "toy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct toyShape { toyType_t type; int rank, dims[TOY_MOST_DIMS]; };
struct toyEngine { toyShape_t shape; toyListener_t listener; void *data; char knobs[3][16]; };

static __thread const char *why = "";
static char destroyed[256], taken[256];

static toyStatus_t refuse(const char *reason) { why = reason; return TOY_STATUS_BAD_VALUE; }
static toyStatus_t destroy(void *object, const char *letter) {
    if (strlen(destroyed) < 255) strcat(destroyed, letter);
    if (getenv("TOY_LOUD")) write(1, letter, 1);
    free(object);
    return 0;
}

int toyGetVersion(void) { return LOADED_VERSION; }
const char *toyGetLastError(void) { return why; }
const char *toyTakeLog(void) { strcpy(taken, destroyed); *destroyed = 0; return taken; }

toyStatus_t toyCreateShapeDescriptor(toyShape_t *shape) { *shape = calloc(1, sizeof **shape); return 0; }
toyStatus_t toySetShapeNdDescriptor(toyShape_t shape, toyType_t type, int nbDims, const int dims[]) {
    if (nbDims > TOY_MOST_DIMS) return refuse("too many dimensions");
    shape->type = type;
    memcpy(shape->dims, dims, (shape->rank = nbDims) * sizeof *dims);
    return 0;
}
toyStatus_t toySetShape2dDescriptor(toyShape_t shape, toyType_t type, int rows, int columns) {
    return toySetShapeNdDescriptor(shape, type, 2, (int[]){rows, columns});
}
toyStatus_t toyGetShapeNdDescriptor(toyShape_t shape, int room, toyType_t *type, int *nbDims, int dims[]) {
    *type = shape->type;
    *nbDims = shape->rank;
    memcpy(dims, shape->dims, room * sizeof *dims);
    return 0;
}
toyStatus_t toyDestroyShapeDescriptor(toyShape_t shape) { return destroy(shape, "s"); }

toyStatus_t toyEngineCreate(toyEngine_t *engine) { *engine = calloc(1, sizeof **engine); return 0; }
toyStatus_t toyEngineDestroy(toyEngine_t engine) { return destroy(engine, "e"); }
toyStatus_t toyEngineUse(toyEngine_t engine, toyShape_t shape) { engine->shape = shape; return 0; }
toyStatus_t toyEngineGetShape(toyEngine_t engine, toyShape_t *shape) { *shape = engine->shape; return 0; }
toyStatus_t toyEngineGetParts(toyEngine_t engine, toyPart_t *parts, size_t *numParts) {
    for (size_t i = 0; parts && i < *numParts; i++) parts[i] = (toyPart_t)engine->knobs[i];
    *numParts = 3;
    return 0;
}
toyStatus_t toyEngineSetKnob(toyEngine_t engine, toyKnob_t knob, const void *value, size_t size) {
    if (knob == TOY_KNOB_LEVEL && size != 2) return refuse("wrong size");
    memcpy(engine->knobs[knob], value, size);
    return 0;
}
toyStatus_t toyEngineGetKnob(toyEngine_t engine, toyKnob_t knob, void *value, size_t size) {
    memcpy(value, engine->knobs[knob], size);
    return 0;
}
toyStatus_t toyEngineListen(toyEngine_t engine, toyListener_t listener, void *data) {
    engine->listener = listener;
    engine->data = data;
    return 0;
}
toyStatus_t toyEngineNotify(toyEngine_t engine, const char *text, int *answer) {
    *answer = engine->listener(engine->data, TOY_TYPE_DOUBLE, text);
    return 0;
}
toyStatus_t toyEngineQuery(toyEngine_t engine) { return engine->knobs[0][0]; }

toyStatus_t toyAlloc(void **memory, size_t nbytes) { *memory = calloc(1, nbytes); return 0; }
toyStatus_t toyFree(void *memory) { return destroy(memory, "m"); }
toyStatus_t toyCopy(void *to, const void *from, size_t count) { memcpy(to, from, count); return 0; }
toyStatus_t toyScale(const void *alpha, toyShape_t xShape, void *x, void *workspace,
                     size_t workspaceSize, size_t *seen) {
    for (int i = 0; i < xShape->dims[0]; i++) {
        if (xShape->type) ((double *)x)[i] *= *(const double *)alpha;
        else ((float *)x)[i] *= *(const float *)alpha;
    }
    *seen = workspace ? workspaceSize : 0;
    return 0;
}
toyStatus_t toyClear(void **buffers, const size_t *sizes, size_t n) {
    while (n--) memset(buffers[n], 0, sizes[n]);
    return 0;
}
toyStatus_t toySummarize(const int *items, int count, toySummary_t *summary) {
    if ((size_t)summary % 64) return refuse("misaligned");
    for (int i = 0; i < count; i++) summary->sum += items[i];
    summary->mean = (double)summary->sum / count;
    return 0;
}
toyStatus_t toyEcho(int8_t a, unsigned b, int64_t c, size_t d, float e, char *text, int room) {
    snprintf(text, room, "%d %u %ld %zu %g", a, b, c, d, e);
    return 0;
}
toyStatus_t toyWait(int *flag) {
    __atomic_store_n(flag, 1, __ATOMIC_SEQ_CST);
    for (int i = 0; i < 20000 && __atomic_load_n(flag, __ATOMIC_SEQ_CST) != 2; i++) usleep(1000);
    return *flag == 2 ? 0 : refuse("nobody answered");
}
toyStatus_t toyMystery(void *what) { return 0; }
