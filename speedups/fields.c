/* The descriptor of a record's field that is a number. `original` is Python's, and does the rest. */
#include "speedups.h"

typedef struct {
    PyObject_HEAD
    RunTime run_time;
    PyObject *original;
    Py_ssize_t offset;
    int letter;
} Field;

/* The field's bytes, if the record has not been freed. */
static char *bytes_of(Field *self, PyObject *record, PyObject *block) {
    void *start;
    Py_ssize_t size;
    if (slot(&self->run_time, block, Block_alive) != Py_True || !storage_of(record, &start, &size)) return NULL;
    return self->offset + size_of(self->letter) <= size ? (char *)start + self->offset : NULL;
}

static PyObject *get(Field *self, PyObject *record, PyObject *owner) {
    char *from = bytes_of(self, record, slot(&self->run_time, record, Record__cubind_block));
    PyObject *found = from ? unpack(self->letter, from) : NULL;
    if (found || PyErr_Occurred()) return found;
    return PyObject_CallMethod(self->original, "__get__", "OO", record ? record : Py_None, owner ? owner : Py_None);
}

static int set(Field *self, PyObject *record, PyObject *value) {
    PyObject *block = slot(&self->run_time, record, Record__cubind_block);
    PyObject *kept = slot(&self->run_time, block, Block_kept);
    /* Eight bytes may be an address, which keeps an object alive. */
    bool is_plain = size_of(self->letter) < 8 || (kept && PyDict_CheckExact(kept) && !PyDict_Size(kept));
    is_plain &= value && (PyLong_CheckExact(value) || PyFloat_CheckExact(value));
    char *to = is_plain ? bytes_of(self, record, block) : NULL;
    if (to && pack(self->letter, value, to)) return 0;
    if (PyErr_Occurred()) return -1;
    PyObject *done = value ? PyObject_CallMethod(self->original, "__set__", "OO", record, value)
                           : PyObject_CallMethod(self->original, "__delete__", "(O)", record);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

PyObject *new_field(PyObject *module, PyObject *args) {
    PyObject *given, *original;
    Py_ssize_t offset;
    int letter;
    if (!PyArg_ParseTuple(args, "O!OnC", &PyDict_Type, &given, &original, &offset, &letter)) return NULL;
    Field *self = (Field *)PyType_GenericAlloc(((State *)PyModule_GetState(module))->field, 0);
    if (!self) return NULL;
    self->original = Py_NewRef(original), self->offset = offset, self->letter = letter;
    if (!load_run_time(&self->run_time, given)) Py_CLEAR(self);
    return (PyObject *)self;
}

static int traverse(Field *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE((PyObject *)self));
    Py_VISIT(self->original);
    return visit_run_time(&self->run_time, visit, arg);
}

static void dealloc(Field *self) {
    PyTypeObject *type = Py_TYPE((PyObject *)self);
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->original);
    clear_run_time(&self->run_time);
    PyObject_GC_Del(self);
    Py_DECREF(type);
}

PyType_Spec FIELD = TYPE_SPEC("Field", Field, {Py_tp_traverse, traverse}, {Py_tp_dealloc, dealloc},
                              {Py_tp_descr_get, get}, {Py_tp_descr_set, set});
