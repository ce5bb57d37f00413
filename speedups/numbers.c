/* Python's numbers as C's, and back. */
#include "speedups.h"
#include <float.h>
#include <math.h>

#define PACK(type, number) return memcpy(to, &(type){(type)(number)}, sizeof(type))

/* Only a number that a half holds exactly, so that no rounding has to agree with Python's. */
static bool pack_half(double real, void *to) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023 + 15, sign = bits >> 63 << 15;
    if (real == 0) PACK(uint16_t, sign);
    if (bits << 22 || exponent < 1 || exponent > 30) return false;
    PACK(uint16_t, sign | exponent << 10 | (bits >> 42 & 0x3ff));
}

static bool pack_real(int letter, double real, void *to) {
    if (letter == 'd') PACK(double, real);
    if (letter == 'e') return pack_half(real, to);
    if (fabs(real) <= FLT_MAX) PACK(float, real);
    return false;
}

static bool is_real(PyObject *value, double *real) {
    int64_t whole;
    if (PyFloat_CheckExact(value)) *real = PyFloat_AsDouble(value);
    else if (PyLong_CheckExact(value) && is_int(value, INT32_MIN, INT32_MAX, &whole)) *real = (double)whole;
    else return false;
    return true;
}

/* Writes the value as a C number, unless it does not fit or is no plain number. */
bool pack(int letter, PyObject *value, void *to) {
    int64_t whole;
    double real, imaginary = 0;
#define PACK_INT(type, low, high) if (is_int(value, low, high, &whole)) PACK(type, whole); break
    switch (letter) {
    case 'b': PACK_INT(int8_t, INT8_MIN, INT8_MAX);
    case 'B': PACK_INT(uint8_t, 0, UINT8_MAX);
    case 'h': PACK_INT(int16_t, INT16_MIN, INT16_MAX);
    case 'H': PACK_INT(uint16_t, 0, UINT16_MAX);
    case 'i': PACK_INT(int32_t, INT32_MIN, INT32_MAX);
    case 'I': PACK_INT(uint32_t, 0, UINT32_MAX);
    case 'q': PACK_INT(int64_t, INT64_MIN, INT64_MAX);
    case 'Q': case 'P': PACK_INT(uint64_t, 0, INT64_MAX);
    case 'e': case 'f': case 'd': return is_real(value, &real) && pack_real(letter, real, to);
    case 'F': case 'D':
        if (PyComplex_CheckExact(value))
            real = PyComplex_RealAsDouble(value), imaginary = PyComplex_ImagAsDouble(value);
        else if (!is_real(value, &real)) break;
        int part = letter == 'F' ? 'f' : 'd';
        return pack_real(part, real, to) && pack_real(part, imaginary, (char *)to + size_of(part));
    }
    return false;
}

/* NULL, with no error, for a letter that it does not know. */
PyObject *unpack(int letter, const void *from) {
#define UNPACK(type, make) { type number; memcpy(&number, from, sizeof number); return make(number); }
#define PAIR(type) { type parts[2]; memcpy(parts, from, sizeof parts); return PyComplex_FromDoubles(parts[0], parts[1]); }
#define ADDRESS(number) (number ? PyLong_FromUnsignedLongLong(number) : Py_NewRef(Py_None))
    switch (letter) {
    case 'b': UNPACK(int8_t, PyLong_FromLong)
    case 'B': UNPACK(uint8_t, PyLong_FromLong)
    case 'h': UNPACK(int16_t, PyLong_FromLong)
    case 'H': UNPACK(uint16_t, PyLong_FromLong)
    case 'i': UNPACK(int32_t, PyLong_FromLong)
    case 'I': UNPACK(uint32_t, PyLong_FromLong)
    case 'q': UNPACK(int64_t, PyLong_FromLongLong)
    case 'Q': UNPACK(uint64_t, PyLong_FromUnsignedLongLong)
    case 'P': UNPACK(uint64_t, ADDRESS)
    case 'f': UNPACK(float, PyFloat_FromDouble)
    case 'd': UNPACK(double, PyFloat_FromDouble)
    case 'F': PAIR(float)
    case 'D': PAIR(double)
    case 'v': Py_RETURN_NONE;
    }
    return NULL;
}

Py_ssize_t size_of(int letter) {
    switch (letter) {
    case 'b': case 'B': return 1;
    case 'h': case 'H': case 'e': return 2;
    case 'i': case 'I': case 'f': return 4;
    case 'D': return 16;
    }
    return 8;
}
