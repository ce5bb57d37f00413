/* A small library with descriptors, an engine and memory. toy.toml is its spec. */
#include <stddef.h>
#include <stdint.h>

#define TOY_VERSION 203
#define TOY_MOST_DIMS 4

typedef enum { TOY_STATUS_OK, TOY_STATUS_BAD_VALUE, TOY_STATUS_BUSY } toyStatus_t;
typedef enum { TOY_TYPE_FLOAT, TOY_TYPE_DOUBLE } toyType_t;
typedef enum { TOY_KNOB_LEVEL, TOY_KNOB_TYPE, TOY_KNOB_LABEL } toyKnob_t;
typedef struct toyShape *toyShape_t;
typedef struct toyEngine *toyEngine_t;
typedef struct toyPart *toyPart_t;
typedef struct {
    _Alignas(64) int sum;
    double mean;
} toySummary_t;
typedef int (*toyListener_t)(void *data, toyType_t type, const char *text);

int toyGetVersion(void);
const char *toyGetLastError(void);
/* The letters of the objects destroyed since the last call, in order. */
const char *toyTakeLog(void);

toyStatus_t toyCreateShapeDescriptor(toyShape_t *shape);
toyStatus_t toySetShapeNdDescriptor(toyShape_t shape, toyType_t type, int nbDims, const int dims[]);
toyStatus_t toySetShape2dDescriptor(toyShape_t shape, toyType_t type, int rows, int columns);
toyStatus_t toyGetShapeNdDescriptor(toyShape_t shape, int room, toyType_t *type, int *nbDims, int dims[]);
toyStatus_t toyDestroyShapeDescriptor(toyShape_t shape);

toyStatus_t toyEngineCreate(toyEngine_t *engine);
toyStatus_t toyEngineDestroy(toyEngine_t engine);
toyStatus_t toyEngineUse(toyEngine_t engine, toyShape_t shape);
toyStatus_t toyEngineGetShape(toyEngine_t engine, toyShape_t *shape);
toyStatus_t toyEngineGetParts(toyEngine_t engine, toyPart_t *parts, size_t *numParts);
toyStatus_t toyEngineSetKnob(toyEngine_t engine, toyKnob_t knob, const void *value, size_t size);
toyStatus_t toyEngineGetKnob(toyEngine_t engine, toyKnob_t knob, void *value, size_t size);
toyStatus_t toyEngineListen(toyEngine_t engine, toyListener_t listener, void *data);
toyStatus_t toyEngineNotify(toyEngine_t engine, const char *text, int *answer);
toyStatus_t toyEngineQuery(toyEngine_t engine);

toyStatus_t toyAlloc(void **memory, size_t nbytes);
toyStatus_t toyFree(void *memory);
toyStatus_t toyCopy(void *to, const void *from, size_t count);
toyStatus_t toyClear(void **buffers, const size_t *sizes, size_t n);
toyStatus_t toyScale(const void *alpha, toyShape_t xShape, void *x, void *workspace,
                     size_t workspaceSize, size_t *seen);
toyStatus_t toySummarize(const int *items, int count, toySummary_t *summary);
toyStatus_t toyEcho(int8_t a, unsigned b, int64_t c, size_t d, float e, char *text, int room);
toyStatus_t toyWait(int *flag) __attribute__((deprecated));
toyStatus_t toyMystery(void *what);
toyStatus_t toyAddedLater(void);
