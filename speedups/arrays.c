/* Reads an array's address, and notes all that a check could ask of it. */
#include "executor.h"

/* DLPack 1's DLTensor, and its table of functions for a Python type. */
enum { ON_HOST = 1, ON_DEVICE = 2, COMPLEX = 5 };
typedef struct {
    char *data;
    int32_t place, device, rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t offset;
} Tensor;
typedef struct {
    uint32_t major, minor;
    void *older, *allocate, *to_managed, *from_managed;
    int (*describe)(PyObject *, Tensor *);
} Functions;

/* The items of an `Exchange`, in gpu/arrays.py, and of what one of the `DESCRIBERS` gives. */
enum { CAPSULE, IS_NEGATED, IS_CONJUGATED, IS_MISNAMED, REQUIRES_GRADIENT, IS_RECORDING, NOTE_WRITES };
enum { ADDRESS, KEEPER, ELEMENT, NBYTES, IS_CONTIGUOUS, SHAPE, STRIDES, DEVICE, DESCRIPTION_ITEMS };

enum { MOST_ALIGNMENT = 1 << 12 };

static bool needs_layout(Call *call, int flags, bool is_contiguous) {
    call->is_unusual |= flags & FLAG_bounds && !is_contiguous;
    return !is_contiguous || call->notes_all || flags & (FLAG_shaped | FLAG_named);
}

/* For an array that is not empty and runs forwards. Strides are in units of `unit` bytes. */
static bool note_axes(Call *call, int flags, int rank, const int64_t *shape, const int64_t *strides,
                      int64_t itemsize, int64_t unit, Argument *found) {
    int64_t size = itemsize, step, reach;
    bool is_contiguous = true;
    found->nbytes = itemsize;
    for (int axis = rank; axis--;) {
        if (shape[axis] == 1) continue;
        if (shape[axis] < 1 || strides[axis] < 0 || __builtin_mul_overflow(strides[axis], unit, &step))
            return false;
        is_contiguous &= step == size;
        if (__builtin_mul_overflow(size, shape[axis], &size) || __builtin_mul_overflow(shape[axis] - 1, step, &reach) ||
            __builtin_add_overflow(found->nbytes, reach, &found->nbytes))
            return false;
    }
    if (!needs_layout(call, flags, is_contiguous)) return note(call, UNKNOWN);
    bool is_noted = note(call, rank);
    for (int axis = 0; axis < rank; axis++) is_noted &= note(call, shape[axis]) && note(call, strides[axis]);
    return is_noted;
}

static bool denies(PyObject *exchange, int question, PyObject *value) {
    PyObject *answer = PyObject_CallFunctionObjArgs(PyTuple_GetItem(exchange, question), value, NULL);
    Py_XDECREF(answer);
    return answer == Py_False || give_up();
}

static bool has_no_gradient(Call *call, PyObject *exchange, PyObject *value) {
    if (denies(exchange, REQUIRES_GRADIENT, value)) return true;
    return (!PyErr_Occurred() && keep(call, PyObject_CallNoArgs(PyTuple_GetItem(exchange, IS_RECORDING))) == Py_False) ||
           give_up();
}

static bool read_exchanged(Call *call, PyObject *exchange, PyObject *value, int flags, Argument *found) {
    Functions *table = PyCapsule_GetPointer(PyTuple_GetItem(exchange, CAPSULE), "dlpack_exchange_api");
    Tensor tensor;
    if (!table || table->major != 1 || !table->describe || table->describe(value, &tensor)) return give_up();
    int place = tensor.place == ON_DEVICE ? FLAG_device : tensor.place == ON_HOST ? FLAG_host : 0;
    if (!(flags & place) || tensor.lanes != 1 || tensor.bits % 8 || !tensor.data || (tensor.rank && !tensor.strides))
        return false;
    found->word = (uintptr_t)tensor.data + tensor.offset;
    uint64_t kind = (uint64_t)(uint32_t)tensor.device << 32 | tensor.place << 16 | tensor.code << 8 | tensor.bits;
    /* The shape is read first, since it is valid only until Python runs. */
    return note(call, kind) &&
           note_axes(call, flags, tensor.rank, tensor.shape, tensor.strides, tensor.bits / 8, tensor.bits / 8, found) &&
           denies(exchange, IS_NEGATED, value) && (!(flags & FLAG_watched) || has_no_gradient(call, exchange, value)) &&
           (tensor.code != COMPLEX || denies(exchange, IS_CONJUGATED, value)) &&
           (tensor.bits != 8 || denies(exchange, IS_MISNAMED, value));
}

static bool note_numbers(Call *call, PyObject *numbers) {
    int64_t number;
    if (!PyTuple_CheckExact(numbers) || !note(call, PyTuple_Size(numbers))) return false;
    for (Py_ssize_t i = 0; i < PyTuple_Size(numbers); i++)
        if (!is_int(PyTuple_GetItem(numbers, i), 0, INT64_MAX, &number) || !note(call, number)) return false;
    return true;
}

/* `nbytes` counts only its elements. */
static bool span_of(PyObject *shape, PyObject *strides, Argument *found) {
    int64_t elements = 1, length, step;
    found->end = found->word;
    for (Py_ssize_t i = 0; i < PyTuple_Size(shape) && i < PyTuple_Size(strides); i++) {
        if (!is_int(PyTuple_GetItem(shape, i), 1, INT64_MAX, &length) ||
            !is_int(PyTuple_GetItem(strides, i), 0, INT64_MAX, &step) || __builtin_mul_overflow(elements, length, &elements))
            return false;
        found->end += (uint64_t)(length - 1) * step;
    }
    return found->end += found->nbytes / elements;
}

static bool read_described(Call *call, PyObject *describer, PyObject *value, int flags, Argument *found) {
    PyObject *said = keep(call, PyObject_CallFunctionObjArgs(describer, value, NULL));
    if (!said || !PyTuple_CheckExact(said) || PyTuple_Size(said) < DESCRIPTION_ITEMS) return give_up();
#define SAID(item) PyTuple_GetItem(said, item)
    int64_t address, device;
    bool is_contiguous = SAID(IS_CONTIGUOUS) == Py_True;
    if (SAID(KEEPER) == Py_None || !is_int(SAID(ADDRESS), 1, INT64_MAX, &address) ||
        !is_int(SAID(NBYTES), 1, INT64_MAX, &found->nbytes) || !is_int(SAID(DEVICE), -1, INT32_MAX, &device) ||
        !(flags & (device < 0 ? FLAG_host : FLAG_device)) || !note(call, device) || !note_identity(call, SAID(ELEMENT)))
        return false;
    found->word = address;
    if (PyTuple_Size(said) > DESCRIPTION_ITEMS && !note_numbers(call, SAID(DESCRIPTION_ITEMS))) return false;
    if (!needs_layout(call, flags, is_contiguous)) return note(call, UNKNOWN);
    /* With gaps, its bytes are not its extent, which a count would need. */
    return (is_contiguous || !(flags & FLAG_bounds)) && note(call, found->nbytes) &&
           note_numbers(call, SAID(SHAPE)) && note_numbers(call, SAID(STRIDES)) &&
           (is_contiguous || span_of(SAID(SHAPE), SAID(STRIDES), found));
}

static bool read_exported(Call *call, PyObject *value, int flags, Argument *found) {
    Py_buffer *view = &call->views[call->view_count];
    if (call->view_count == MOST_VIEWS || PyObject_GetBuffer(value, view, PyBUF_RECORDS_RO)) return give_up();
    call->view_count++;
    uint64_t format = 0;
    size_t length = view->format ? strlen(view->format) : 0;
    if (length > sizeof format || view->len < 1 || (view->ndim && !(view->shape && view->strides))) return false;
    if (length) memcpy(&format, view->format, length);
    found->word = (uintptr_t)view->buf;
    return note(call, format) && note(call, view->itemsize << 1 | !!view->readonly) &&
           note_axes(call, flags, view->ndim, (int64_t *)view->shape, (int64_t *)view->strides, view->itemsize, 1, found);
}

static bool read_any(Call *call, PyObject *value, int flags, Argument *found) {
    PyObject *reader;
    int64_t address;
    if (PyLong_CheckExact(value)) {
        found->nbytes = UNKNOWN;
        return is_int(value, 0, INT64_MAX, &address) && note(call, IS_INT) && (found->word = address, true);
    }
    if (!note_identity(call, Py_TYPE(value))) return false;
    if ((reader = for_type(HAS(call->run_time, exchanges), value)))
        return read_exchanged(call, reader, value, flags, found);
    if ((reader = for_type(HAS(call->run_time, describers), value)))
        return read_described(call, reader, value, flags, found);
    return flags & FLAG_host && for_type(HAS(call->run_time, exporters), value) &&
           read_exported(call, value, flags, found);
}

bool read_array(Call *call, PyObject *value, int flags, Argument *found) {
    if (!read_any(call, value, flags, found)) return false;
    uint64_t address = found->word, padded = address | MOST_ALIGNMENT;
    if (!found->end && found->nbytes != UNKNOWN) found->end = address + found->nbytes;
    if (flags & FLAG_addressed) return note(call, address);
    if (flags & (FLAG_aligned | FLAG_named) && !note(call, padded & -padded)) return false;
    if (!(flags & FLAG_named)) return true;
    /* A check of two arrays may ask whether they are one. */
    int first = 0;
    call->addresses[call->address_count++] = address;
    while (call->addresses[first] != address) first++;
    return note(call, first);
}

void mark_written(Call *call, PyObject *value) {
    if (value && for_type(HAS(call->run_time, exchanges), value)) call->written[call->written_count++] = value;
}

/* All such arrays are of one library. */
bool tell_of_writes(Call *call) {
    if (!call->written_count) return true;
    PyObject *listed = keep(call, PyTuple_New(call->written_count));
    PyObject *exchange = listed ? for_type(HAS(call->run_time, exchanges), call->written[0]) : NULL;
    for (int i = 0; exchange && i < call->written_count; i++) PyTuple_SetItem(listed, i, Py_NewRef(call->written[i]));
    return exchange && keep(call, PyObject_CallFunctionObjArgs(PyTuple_GetItem(exchange, NOTE_WRITES), listed, NULL));
}
