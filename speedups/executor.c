/* The course of a call: its recipe, its stream, the C function, and its results. */
#include "executor.h"
#include <errno.h>

#if !defined(__linux__) || !(defined(__x86_64__) || defined(__aarch64__))
#error "the calling convention is that of Linux on x86-64 or 64-bit Arm"
#endif

/* There, integers and pointers fill one set of registers and then the stack, and real numbers
 * another, whether or not the function is variadic. So a few more than it has do no harm. */
typedef uint64_t Function(uint64_t, ...);
enum { FEW_WORDS = 6, MOST_REALS = 8, MOST_RECIPES = 4096, MOST_MISSES = 64 };
#define EIGHT(a, i) a[i], a[i + 1], a[i + 2], a[i + 3], a[i + 4], a[i + 5], a[i + 6], a[i + 7]

/* How the stream is chosen, and what becomes of the C function's result. */
#define WAYS(X) X(none) X(stream) X(handle) X(field) X(default)
#define ENDINGS(X) X(nothing) X(status) X(value) X(python)
#define AS_WAY(name) WAY_##name,
#define AS_ENDING(name) ENDING_##name,
enum way { WAYS(AS_WAY) };
enum ending { ENDINGS(AS_ENDING) };

/* The items of a `Recipe`, of its `device`, its `order` and a workspace's part, and the objects of an executor. */
enum { PARTS, ORDER, DEVICE, OTHERS, TRACK };
enum { GET_DEVICE, WANTED_DEVICE, GET_STREAM_CONTEXT, GET_CONTEXT };
enum { FIND_STREAM, IS_CAPTURING, HOLD, HELD };
enum { WANTED_BYTES, ALLOCATE, FREE };
enum { RUN, LEARN, FINISH, CALLEE, ALL_STEPS, RECIPES, LAST_FACTS, LAST_RECIPE, ACQUIRE, RELEASE, OBJECTS };

typedef struct {
    PyObject_HEAD
    RunTime run_time;
    PyObject *objects[OBJECTS];
    Step steps[MOST_STEPS];
    int step_count, given_count, count_step, letter;
    int misses; /* the calls in a row that have found no recipe */
    enum way way;
    int holder, offset; /* the step that has the stream, and where in a record */
    enum ending ending;
    Function *function; /* or NULL, if the callee is Python */
    bool has_objects, has_count;
} Executor;

#define ITS(name) (self->objects[name])

static PyObject *call_with(PyObject *function, PyObject *const *args, Py_ssize_t count) {
    PyObject *listed = PyTuple_New(count);
    for (Py_ssize_t i = 0; listed && i < count; i++) PyTuple_SetItem(listed, i, Py_NewRef(args[i]));
    PyObject *result = listed ? PyObject_CallObject(function, listed) : NULL;
    Py_XDECREF(listed);
    return result;
}

static void assign(PyObject **place, PyObject *value) {
    PyObject *old = *place;
    *place = Py_NewRef(value);
    Py_XDECREF(old);
}

static PyObject *given(const Step *step, PyObject *const *args) {
    return step->position < 0 ? NULL : args[step->position];
}

static bool remember(Executor *self, PyObject *facts, PyObject *entry) {
    if (PyDict_Size(ITS(RECIPES)) >= MOST_RECIPES) PyDict_Clear(ITS(RECIPES));
    return !PyDict_SetItem(ITS(RECIPES), facts, entry);
}

/* Its recipe, and the objects whose addresses are among its facts. */
static PyObject *learn(Executor *self, Call *call, PyObject *facts, PyObject *const *args) {
    PyObject *entry = keep(call, PyTuple_New(1 + call->identity_count));
    PyObject *recipe = entry ? call_with(ITS(LEARN), args, self->given_count) : NULL;
    if (!recipe) return NULL;
    PyTuple_SetItem(entry, 0, recipe);
    for (int i = 0; i < call->identity_count; i++) PyTuple_SetItem(entry, 1 + i, Py_NewRef(call->identities[i]));
    return remember(self, facts, entry) ? entry : NULL;
}

/* It lasts as long as the call. */
static PyObject *find_recipe(Executor *self, Call *call, PyObject *const *args) {
    Py_ssize_t size = call->fact_count * sizeof *call->facts;
    PyObject *facts = ITS(LAST_FACTS), *entry = ITS(LAST_RECIPE);
    if (facts && PyBytes_Size(facts) == size && !memcmp(PyBytes_AsString(facts), call->facts, size))
        return keep(call, Py_NewRef(entry)) ? PyTuple_GetItem(entry, 0) : NULL;
    if (!(facts = keep(call, PyBytes_FromStringAndSize((char *)call->facts, size)))) return NULL;
    entry = keep(call, Py_XNewRef(PyDict_GetItemWithError(ITS(RECIPES), facts)));
    if (PyErr_Occurred()) return NULL;
    /* Learning costs more than a call in Python. While no call is like another, it waits for a repeat. */
    if (!entry && self->misses == MOST_MISSES) return remember(self, facts, Py_None), NULL;
    self->misses = entry ? 0 : self->misses + 1;
    if ((!entry || entry == Py_None) && !(entry = learn(self, call, facts, args))) return NULL;
    /* The old entry goes last, since its end may run Python code. */
    assign(&ITS(LAST_FACTS), facts), assign(&ITS(LAST_RECIPE), entry);
    return PyTuple_GetItem(entry, 0);
}

/* As `extent`, in call/buffers.py. Python has seen to it for arrays that are not contiguous. */
static bool bound_count(Executor *self, Call *call, PyObject *value, PyObject *part) {
    int64_t unit, nbytes, last = UNKNOWN, least = INT64_MAX;
    for (int i = 0; i < self->step_count; i++) {
        int64_t size = call->arguments[i].nbytes;
        if (self->steps[i].flags & FLAG_bounds && size != UNKNOWN) last = size, least = size < least ? size : least;
    }
    Argument *count = &call->arguments[self->count_step];
    if (!is_int(part, 1, INT64_MAX, &unit)) return false;
    if (value == Py_None) {
        if (last == UNKNOWN || last % unit || (size_of(self->steps[self->count_step].letter) < 8 && last > INT8_MAX))
            return false;
        count->word = last / unit;
    }
    return (int64_t)count->word >= 0 && !__builtin_mul_overflow((int64_t)count->word, unit, &nbytes) && nbytes <= least;
}

static bool meets(const Argument *array, uint64_t start, uint64_t end) { return array->word < end && start < array->end; }

/* Arrays that lie apart pass any check of overlaps. For the others, their distance is a fact. */
static bool note_overlaps(Executor *self, Call *call) {
    for (int i = 0; i < self->step_count; i++) {
        const Argument *first = &call->arguments[i], *second = call->arguments;
        for (int j = 0; self->steps[i].flags & FLAG_written && first->end && j < self->step_count; j++, second++) {
            if (j == i || !(self->steps[j].flags & FLAG_watched) || !meets(first, second->word, second->end)) continue;
            call->is_unusual = true;
            if (!note(call, i * MOST_STEPS + j) || !note(call, second->word - first->word)) return false;
        }
    }
    return true;
}

static bool meets_others(Executor *self, Call *call, PyObject *spans) {
    for (Py_ssize_t at = 0; at < PyTuple_Size(spans); at++) {
        PyObject *span = PyTuple_GetItem(spans, at);
        uint64_t start = PyLong_AsUnsignedLongLongMask(PyTuple_GetItem(span, 0));
        uint64_t end = PyLong_AsUnsignedLongLongMask(PyTuple_GetItem(span, 1));
        for (int i = 0; i < self->step_count; i++)
            if (meets(&call->arguments[i], start, end)) return true;
    }
    return false;
}

static bool read_arguments(Executor *self, Call *call, PyObject *const *args) {
    for (int i = 0; i < self->step_count; i++)
        if (!read_argument(call, &self->steps[i], given(&self->steps[i], args), &call->arguments[i])) return false;
    if (!note_overlaps(self, call)) return false;
    if (!call->is_unusual || call->notes_all) return true;
    call->notes_all = true, call->address_count = 0;
    return read_arguments(self, call, args) && note(call, self->has_count ? call->arguments[self->count_step].word : 0);
}

static PyObject *prepare(Executor *self, Call *call, PyObject *const *args) {
    if (!read_arguments(self, call, args)) return NULL;
    PyObject *recipe = find_recipe(self, call, args);
    if (!recipe || recipe == Py_None || meets_others(self, call, PyTuple_GetItem(recipe, OTHERS))) return NULL;
    PyObject *parts = PyTuple_GetItem(recipe, PARTS);
    for (int i = 0; i < self->step_count; i++) {
        const Step *step = &self->steps[i];
        PyObject *value = given(step, args), *part = PyTuple_GetItem(parts, i);
        if (step->step == STEP_count ? !bound_count(self, call, value, part)
                                     : !complete_argument(call, step, value, part, &call->arguments[i]))
            return NULL;
    }
    return recipe;
}

static bool is_true(PyObject *answer) {
    Py_XDECREF(answer);
    return answer == Py_True;
}

static bool is_capturing(PyObject *order, int64_t stream) {
    int (*ask)(int64_t, int *) = PyLong_AsVoidPtr(PyTuple_GetItem(order, IS_CAPTURING)), status = 0;
    return !ask || ask(stream, &status) || status;
}

/* Whether the thread has a context on the wanted device, if there is one. */
static bool is_on_device(PyObject *device) {
    if (!PyTuple_Size(device)) return true;
    int (*ask)(int *) = PyLong_AsVoidPtr(PyTuple_GetItem(device, GET_DEVICE)), found = 0;
    long wanted = PyLong_AsLong(PyTuple_GetItem(device, WANTED_DEVICE));
    return ask && !ask(&found) && (wanted < 0 || found == wanted);
}

static bool is_of_this_context(PyObject *device, int64_t stream) {
    if (!stream || PyTuple_Size(device) <= GET_CONTEXT) return true;
    int (*ask_stream)(int64_t, void **) = PyLong_AsVoidPtr(PyTuple_GetItem(device, GET_STREAM_CONTEXT));
    int (*ask)(void **) = PyLong_AsVoidPtr(PyTuple_GetItem(device, GET_CONTEXT));
    void *its = NULL, *current = NULL;
    return ask_stream && ask && !ask_stream(stream, &its) && !ask(&current) && its == current;
}

/* The stream that the caller has named, or UNKNOWN. */
static int64_t named_stream(Executor *self, Call *call, PyObject *const *args, PyObject *queue) {
    int64_t stream = UNKNOWN;
    uint64_t word = call->arguments[self->holder].word;
    if (self->way == WAY_stream) return given(&self->steps[self->holder], args) == Py_None ? UNKNOWN : (int64_t)word;
    if (self->way == WAY_handle)
        return is_int(slot(call->run_time, queue, Queue_named), 0, INT64_MAX, &stream) ? stream : UNKNOWN;
    if (self->way == WAY_field && word) memcpy(&stream, (char *)word + self->offset, sizeof stream);
    return stream ? stream : UNKNOWN;
}

static bool put_in_field(Executor *self, Call *call, PyObject *record, int64_t stream) {
    void *start;
    Py_ssize_t size;
    char *copy = storage_of(record, &start, &size) ? reserve(call, size, 128) : NULL;
    if (!copy) return false;
    memcpy(memcpy(copy, start, size) + self->offset, &stream, sizeof stream);
    call->arguments[self->holder].word = (uintptr_t)copy;
    return true;
}

/* If a handle has the stream, `*lock` is its lock once that has been taken. */
static bool choose_stream(Executor *self, Call *call, PyObject *const *args, PyObject *order, int64_t *stream,
                          PyObject **lock) {
    const RunTime *run_time = call->run_time;
    PyObject *holder = given(&self->steps[self->holder], args), *queue = NULL;
    if (self->way == WAY_handle) {
        queue = keep(call, Py_XNewRef(slot(run_time, call->arguments[self->holder].object, Resource_queue)));
        PyObject *its = keep(call, Py_XNewRef(slot(run_time, queue, Queue_lock)));
        if (!its || !is_true(PyObject_CallMethodObjArgs(its, ITS(ACQUIRE), Py_False, NULL))) return false;
        *lock = its;
    }
    bool is_named = (*stream = named_stream(self, call, args, queue)) != UNKNOWN;
    if (!is_named && !is_int(keep(call, PyObject_CallNoArgs(PyTuple_GetItem(order, FIND_STREAM))), 0, INT64_MAX, stream))
        return give_up();
    if (*stream && is_capturing(order, *stream)) return false;
    int64_t ready;
    switch (self->way) {
    case WAY_stream: call->arguments[self->holder].word = *stream; return true;
    case WAY_field: return is_named || !*stream || put_in_field(self, call, holder, *stream);
    case WAY_handle:
        if (is_int(slot(run_time, queue, Queue_ready), 0, INT64_MAX, &ready) && ready == *stream) return true;
        return is_true(PyObject_CallMethod(holder, "_move", "L", (long long)*stream));
    default: return true;
    }
}

/* As `changing`, in call/objects.py. */
static bool change_handles(Executor *self, Call *call) {
    const RunTime *run_time = call->run_time;
    for (int i = 0; i < self->step_count; i++) {
        PyObject *resource = call->arguments[i].object, *version;
        if (!(self->steps[i].flags & FLAG_changes) || !resource) continue;
        if (!(version = keep(call, PyObject_CallNoArgs(HAS(run_time, new_version))))) return false;
        assign(place(run_time, resource, Resource_version), version);
        assign(place(run_time, resource, Resource_changed), Py_True);
        assign(place(run_time, resource, Resource_layout), Py_None);
        assign(place(run_time, resource, Resource_settings), Py_None);
    }
    return true;
}

static PyObject *call_python(Executor *self, Call *call, PyObject *const *args) {
    PyObject *values[MOST_STEPS];
    int count = 0;
    for (int i = 0; i < self->step_count; i++) {
        const Step *step = &self->steps[i];
        if (!(step->flags & FLAG_passed)) continue;
        values[count] = step->step == STEP_object ? given(step, args)
                                                  : keep(call, PyLong_FromUnsignedLongLong(call->arguments[i].word));
        if (!values[count++]) return NULL;
    }
    return call_with(ITS(CALLEE), values, count);
}

static PyObject *call_c(Executor *self, Call *call) {
    uint64_t a[MOST_STEPS] = {0}, result;
    double reals[MOST_REALS] = {0};
    int words = 0, real_count = 0;
    for (int i = 0; i < self->step_count; i++) {
        const Step *step = &self->steps[i];
        bool is_real = step->step == STEP_number && (step->letter == 'f' || step->letter == 'd');
        if (is_real) memcpy(&reals[real_count++], &call->arguments[i].word, sizeof *reals);
        else if (step->flags & FLAG_passed) a[words++] = call->arguments[i].word;
    }
    PyObject *get_errno = HAS(call->run_time, get_errno), *set_errno = HAS(call->run_time, set_errno);
    int64_t number = 0;
    if (get_errno && !is_int(keep(call, PyObject_CallNoArgs(get_errno)), INT32_MIN, INT32_MAX, &number)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    errno = (int)number;
    if (words <= FEW_WORDS) result = self->function(a[0], a[1], a[2], a[3], a[4], a[5], EIGHT(reals, 0));
    else result = self->function(EIGHT(a, 0), EIGHT(a, 8), EIGHT(a, 16), EIGHT(a, 24), EIGHT(a, 32), EIGHT(reals, 0));
    number = errno;
    Py_END_ALLOW_THREADS
    if (set_errno) Py_XDECREF(PyObject_CallFunction(set_errno, "i", (int)number));
    return PyErr_Occurred() ? NULL : unpack(self->letter, &result);
}

static bool hold(Executor *self, PyObject *const *args, PyObject *order, int64_t stream) {
    PyObject *positions = PyTuple_GetItem(order, HELD), *values[2 + MOST_STEPS];
    Py_ssize_t count = PyTuple_Size(positions);
    if (!count) return true;
    if (!(values[0] = PyLong_FromLongLong(stream))) return false;
    values[1] = self->way == WAY_stream ? given(&self->steps[self->holder], args) : Py_None;
    for (Py_ssize_t i = 0; i < count; i++) values[2 + i] = args[PyLong_AsSsize_t(PyTuple_GetItem(positions, i))];
    PyObject *done = call_with(PyTuple_GetItem(order, HOLD), values, 2 + count);
    Py_DECREF(values[0]);
    Py_XDECREF(done);
    return done;
}

static PyObject *output_of(const Step *step, PyObject *value, PyObject *part, const Argument *argument) {
    if (step->step == STEP_storage) return Py_NewRef(argument->object);
    if (step->step == STEP_scalar_result)
        return part == Py_None ? Py_NewRef(value) : unpack(PyUnicode_ReadChar(part, 0), (void *)argument->word);
    PyObject *raw = unpack(step->letter, (void *)argument->word);
    if (!raw || step->function == Py_None) return raw;
    PyObject *made = PyObject_CallFunctionObjArgs(step->function, raw, NULL);
    Py_DECREF(raw);
    return made;
}

static PyObject *results(Executor *self, Call *call, PyObject *const *args, PyObject *parts, PyObject *result) {
    PyObject *values[1 + 2 * MOST_STEPS] = {result};
    bool has_failed = self->ending == ENDING_status && PyObject_IsTrue(result);
    int count = has_failed || self->ending == ENDING_value || self->ending == ENDING_python;
    if (has_failed || self->ending == ENDING_python) {
        for (int i = 0; i < self->given_count; i++) values[count++] = args[i];
        for (int i = 0; !has_failed && i < self->step_count; i++)
            if (self->steps[i].step == STEP_storage) values[count++] = call->arguments[i].object;
        return call_with(ITS(FINISH), values, count);
    }
    PyObject *listed = NULL;
    int first = count, returned = count;
    for (int i = 0; i < self->step_count; i++) returned += !!(self->steps[i].flags & FLAG_returned);
    if (returned == first) return Py_NewRef(first ? result : Py_None);
    if (returned > 1 && !(listed = PyTuple_New(returned))) return NULL;
    if (listed && first) PyTuple_SetItem(listed, 0, Py_NewRef(result));
    for (int i = 0; i < self->step_count; i++) {
        const Step *step = &self->steps[i];
        if (!(step->flags & FLAG_returned)) continue;
        PyObject *value = output_of(step, given(step, args), PyTuple_GetItem(parts, i), &call->arguments[i]);
        if (!listed || !value) {
            Py_XDECREF(listed);
            return value;
        }
        PyTuple_SetItem(listed, count++, value);
    }
    return listed;
}

/* As `temporary`, in cuda/memory/staging.py. */
static bool allocate_workspace(Call *call, int64_t stream) {
    int (*allocate)(uint64_t *, size_t, int64_t) = PyLong_AsVoidPtr(PyTuple_GetItem(call->wanted, ALLOCATE)), status;
    size_t size = PyLong_AsUnsignedLongLongMask(PyTuple_GetItem(call->wanted, WANTED_BYTES));
    if (!allocate) return false;
    Py_BEGIN_ALLOW_THREADS
    status = allocate(&call->workspace->word, size, stream);
    Py_END_ALLOW_THREADS
    return !status;
}

static void free_workspace(Call *call, int64_t stream) {
    int (*release)(uint64_t, int64_t) = PyLong_AsVoidPtr(PyTuple_GetItem(call->wanted, FREE));
    Py_BEGIN_ALLOW_THREADS
    release(call->workspace->word, stream);
    Py_END_ALLOW_THREADS
}

/* `*has_begun` says that it is too late to leave the call to Python. */
static PyObject *attempt(Executor *self, Call *call, PyObject *const *args, PyObject **lock, bool *has_begun) {
    PyObject *recipe = prepare(self, call, args), *order = recipe ? PyTuple_GetItem(recipe, ORDER) : NULL;
    int64_t stream = 0;
    if (!recipe || call->kept_count > MOST_KEPT - 2 * MOST_STEPS) return NULL;
    PyObject *device = PyTuple_GetItem(recipe, DEVICE), *track = PyTuple_GetItem(recipe, TRACK);
    if (!is_on_device(device)) return NULL;
    if (self->way != WAY_none && !choose_stream(self, call, args, order, &stream, lock)) return NULL;
    if (!is_of_this_context(device, stream)) return NULL;
    if (track != Py_None && !keep(call, call_with(track, args, self->given_count))) return give_up(), NULL;
    if (!tell_of_writes(call) || !change_handles(self, call)) return NULL;
    if (call->wanted && !allocate_workspace(call, stream)) return NULL;
    *has_begun = true;
    PyObject *result = self->function ? call_c(self, call) : call_python(self, call, args), *found = NULL;
    if (call->wanted) free_workspace(call, stream);
    if (result && (self->way == WAY_none || hold(self, args, order, stream)))
        found = results(self, call, args, PyTuple_GetItem(recipe, PARTS), result);
    Py_XDECREF(result);
    return found;
}

static void clean_up(Executor *self, Call *call, PyObject *lock) {
    PyObject *type, *error, *traceback, *running = HAS(&self->run_time, running);
    PyErr_Fetch(&type, &error, &traceback);
    if (lock) Py_XDECREF(PyObject_CallMethodObjArgs(lock, ITS(RELEASE), NULL));
    if (self->has_objects) PyList_SetSlice(running, 0, 1, NULL);
    while (call->view_count) PyBuffer_Release(&call->views[--call->view_count]);
    while (call->kept_count) Py_DECREF(call->kept[--call->kept_count]);
    while (call->identity_count) Py_DECREF(call->identities[--call->identity_count]);
    PyErr_Restore(type, error, traceback);
}

static PyObject *execute(Executor *self, PyObject *const *args, Py_ssize_t count) {
    if (count != self->given_count || (self->way != WAY_none && PyDict_Size(HAS(&self->run_time, suspended))))
        return call_with(ITS(RUN), args, count);
    if (self->has_objects && PyList_Append(HAS(&self->run_time, running), Py_None)) return NULL;
    Call call;
    memset(&call, 0, offsetof(Call, arguments));
    call.run_time = &self->run_time;
    PyObject *lock = NULL;
    bool has_begun = false;
    PyObject *result = attempt(self, &call, args, &lock, &has_begun);
    clean_up(self, &call, lock);
    return has_begun || PyErr_Occurred() ? result : call_with(ITS(RUN), args, count);
}

/* Making one */

#define AS_NAME(name) #name,
#define INDEX(LIST, name) index_of((const char *const[]){LIST(AS_NAME) NULL}, name)

static int index_of(const char *const *names, const char *name) {
    for (int i = 0; name && names[i]; i++)
        if (!strcmp(names[i], name)) return i;
    PyErr_Format(PyExc_ValueError, "the C module does not know %s", name ? name : "that");
    return 0;
}

static void load_step(Step *step, PyObject *row) {
    const char *name, *letter;
    PyObject *flags;
    if (!PyArg_ParseTuple(row, "ssO!Oi", &name, &letter, &PyTuple_Type, &flags, &step->function, &step->position)) return;
    step->step = INDEX(STEPS, name), step->letter = *letter;
    for (Py_ssize_t i = 0; !PyErr_Occurred() && i < PyTuple_Size(flags); i++)
        step->flags |= 1 << INDEX(FLAGS, PyUnicode_AsUTF8AndSize(PyTuple_GetItem(flags, i), NULL));
}

/* False for a table that has more of something than there is room for. */
static bool load_steps(Executor *self, PyObject *rows) {
    int counts = 0, reals = 0, kernels = 0;
    if ((self->step_count = PyTuple_Size(rows)) > MOST_STEPS) return false;
    for (int i = 0; i < self->step_count && !PyErr_Occurred(); i++) {
        Step *step = &self->steps[i];
        load_step(step, PyTuple_GetItem(rows, i));
        self->given_count += step->position >= 0;
        self->has_objects |= step->position >= 0 && step->step != STEP_number;
        if (step->step == STEP_count) self->count_step = i, self->has_count = ++counts;
        reals += step->step == STEP_number && (step->letter == 'f' || step->letter == 'd');
        kernels += step->step == STEP_arguments;
    }
    return counts <= 1 && kernels <= 1 && reals <= MOST_REALS;
}

PyObject *new_executor(PyObject *module, PyObject *args) {
    static PyMethodDef method = {"execute", (PyCFunction)(void (*)(void))execute, METH_FASTCALL, NULL};
    PyObject *run_time, *rows, *objects[4], *made = NULL;
    const char *way, *ending;
    Executor *self = (Executor *)PyType_GenericAlloc(((State *)PyModule_GetState(module))->executor, 0);
    if (!self) return NULL;
    if (PyArg_ParseTuple(args, "O!O!(sii)OCsOOO", &PyDict_Type, &run_time, &PyTuple_Type, &rows, &way, &self->holder,
                         &self->offset, &objects[CALLEE], &self->letter, &ending, &objects[RUN], &objects[LEARN],
                         &objects[FINISH]) &&
        load_run_time(&self->run_time, run_time)) {
        for (int i = RUN; i <= CALLEE; i++) ITS(i) = Py_NewRef(objects[i]);
        ITS(ALL_STEPS) = Py_NewRef(rows), ITS(RECIPES) = PyDict_New();
        ITS(ACQUIRE) = PyUnicode_InternFromString("acquire"), ITS(RELEASE) = PyUnicode_InternFromString("release");
        self->way = INDEX(WAYS, way), self->ending = INDEX(ENDINGS, ending);
        self->function = PyLong_Check(ITS(CALLEE)) ? PyLong_AsVoidPtr(ITS(CALLEE)) : NULL;
        bool fits = load_steps(self, rows);
        if (!PyErr_Occurred()) made = fits ? PyCFunction_New(&method, (PyObject *)self) : Py_NewRef(ITS(RUN));
    }
    Py_DECREF(self);
    return made;
}

static int traverse(Executor *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE((PyObject *)self));
    for (int i = 0; i < OBJECTS; i++) Py_VISIT(ITS(i));
    return visit_run_time(&self->run_time, visit, arg);
}

static void dealloc(Executor *self) {
    PyTypeObject *type = Py_TYPE((PyObject *)self);
    PyObject_GC_UnTrack(self);
    for (int i = 0; i < OBJECTS; i++) Py_XDECREF(ITS(i));
    clear_run_time(&self->run_time);
    PyObject_GC_Del(self);
    Py_DECREF(type);
}

PyType_Spec EXECUTOR = TYPE_SPEC("Executor", Executor, {Py_tp_traverse, traverse}, {Py_tp_dealloc, dealloc});
