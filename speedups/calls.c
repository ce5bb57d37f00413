/* Calls a function whose arguments are all integers and pointers, as ctypes would. */
#include "speedups.h"
#include <errno.h>

#if !defined(__linux__) || !(defined(__x86_64__) || defined(__aarch64__))
#error "the calling convention is that of Linux on x86-64 or 64-bit Arm"
#endif

/* There, each such argument takes one register or eight bytes of the stack, whether or not the
 * function is variadic, and the caller cleans up. So a few more than it has do no harm. */
#define FEW 6
#define MANY 32
#define EIGHT(a, i) a[i], a[i + 1], a[i + 2], a[i + 3], a[i + 4], a[i + 5], a[i + 6], a[i + 7]
typedef uint64_t Function(uint64_t, ...);

/* Of a ctypes object, which never moves its bytes. */
bool storage_of(PyObject *value, void **start, Py_ssize_t *size) {
    Py_buffer view;
    if (PyObject_GetBuffer(value, &view, PyBUF_SIMPLE)) return give_up();
    *start = view.buf, *size = view.len;
    PyBuffer_Release(&view);
    return true;
}

static bool to_bits(StandIn *self, PyTypeObject *word, PyObject *value, uint64_t *bits) {
    void *start = NULL;
    Py_ssize_t size;
    int overflow = 0;
    if (Py_IS_TYPE(value, word)) {
        *bits = ((Word *)value)->bits;
    } else if (value == Py_None) {
        *bits = 0;
    } else if (Py_IS_TYPE(value, (PyTypeObject *)HAS(Buffer))) {
        int64_t address;
        overflow = !is_int(*place(self, value, Buffer_address), 0, INT64_MAX, &address);
        *bits = address;
    } else if (PyLong_CheckExact(value) || PyLong_Check(value)) {
        *bits = (int32_t)PyLong_AsLongLongAndOverflow(value, &overflow);
    } else if (PyBytes_CheckExact(value)) {
        *bits = (uintptr_t)PyBytes_AsString(value);
    } else if (Py_IS_TYPE(value, (PyTypeObject *)HAS(c_void_p))) {
        if (!storage_of(value, &start, &size)) return false;
        memcpy(bits, start, sizeof *bits);
    } else {
        if (!is_a(value, HAS(Array)) || !storage_of(value, &start, &size)) return false;
        *bits = (uintptr_t)start;
    }
    return !overflow;
}

USUAL(call_function) {
    uint64_t a[MANY], result;
    int64_t number = 0;
    PyTypeObject *word = state_of(self)->word;
    if (keywords || n > MANY) return NULL;
    if (n <= FEW) memset(a, 0, FEW * sizeof *a);
    else memset(a, 0, sizeof a);
    for (Py_ssize_t i = 0; i < n; i++)
        if (!to_bits(self, word, args[i], &a[i])) return NULL;
    PyObject *kept = HAS(get_errno) ? PyObject_CallNoArgs(HAS(get_errno)) : NULL;
    if (HAS(get_errno) && !kept) return NULL;
    is_int(kept, INT32_MIN, INT32_MAX, &number);
    Py_XDECREF(kept);

    Function *function = (Function *)self->where;
    Py_BEGIN_ALLOW_THREADS
    errno = (int)number;
    result = n <= FEW ? function(a[0], a[1], a[2], a[3], a[4], a[5])
                      : function(EIGHT(a, 0), EIGHT(a, 8), EIGHT(a, 16), EIGHT(a, 24));
    number = errno;
    Py_END_ALLOW_THREADS

    if (HAS(set_errno)) {
        if (!(kept = PyObject_CallFunction(HAS(set_errno), "i", (int)number))) return NULL;
        Py_DECREF(kept);
    }
    switch (self->letter) {
    case 'i': return PyLong_FromLong((int32_t)result);
    case 'I': return PyLong_FromLong((uint32_t)result);
    case 'l': return PyLong_FromLongLong((int64_t)result);
    case 'L': return PyLong_FromUnsignedLongLong(result);
    case 'P': return result ? PyLong_FromUnsignedLongLong(result) : Py_NewRef(Py_None);
    default: Py_RETURN_NONE;
    }
}

USUAL(as_pointer) {
    int64_t address;
    return is_int(args[0], 0, INT64_MAX, &address) ? new_word(self, address, args[0], self->original) : NULL;
}

USUAL(byref) {
    void *start;
    Py_ssize_t size;
    if (n > 1 || !is_a(args[0], HAS(Record)) || !storage_of(args[0], &start, &size)) return NULL;
    return new_word(self, (uintptr_t)start, args[0], self->original);
}
