"""Pointers to functions in records, and handles that need more than an address to end."""

import gc

import pytest

from ..support import bind, with_spec

TABLE = """
typedef struct status *status_t;
typedef struct env *env_t;
typedef struct {
    const char *(*GetErrorMessage)(status_t status);
    status_t (*CreateEnv)(const char *name, env_t *out);
    void (*ReleaseEnv)(env_t env);
    int (*Live)(void);
    unsigned char (*Echo)(unsigned char value);
    void (*Later)(void);
} Api;
typedef struct { const Api *(*GetApi)(unsigned version); } Base;
const Base *GetBase(void);
"""
TABLE_SOURCE = """
static int live;
static const char *message(status_t status) { return (const char *)status; }
static status_t create(const char *name, env_t *out) {
    if (!*name) return (status_t)"no name";
    return *out = (env_t)&live, live++, (status_t)0;
}
static void release(env_t env) { live--; }
static int count(void) { return live; }
static unsigned char echo(unsigned char value) { return value; }
static const Api api = {message, create, release, count, echo};
static const Api *get(unsigned version) { return version == 3 ? &api : 0; }
const Base *GetBase(void) { static const Base base = {get}; return &base; }
"""
TABLE_SPEC = """
status = { type = "status_t", explain = ["GetErrorMessage(status)"] }
handles.env_t = { create = "CreateEnv", destroy = "ReleaseEnv" }
dispatch = { Base = "GetBase()", Api = "GetApi(%d)" }

[functions]
"GetBase GetApi".return = "address"
GetErrorMessage.status = "address"
"""


def test_a_pointer_in_a_record_is_called_as_a_raw_function_is(tmp_path):
    api = bind(tmp_path, TABLE, TABLE_SOURCE).raw.GetBase().contents.GetApi(3).contents
    assert api.GetErrorMessage(api.CreateEnv("", None)) == b"no name" and api.Echo(255) == 255
    with pytest.raises(OverflowError):
        api.Echo(300)
    with pytest.raises(ValueError, match="NULL"):
        api.Later()


def test_a_table_of_functions_takes_roles(tmp_path):
    it = with_spec(tmp_path, TABLE, TABLE_SPEC % 3, TABLE_SOURCE)
    with it.Env("mine"):
        assert it.live() == it.raw.Live() == 1
    assert it.live() == 0
    with pytest.raises(it.Error, match="no name"):
        it.Env("")
    with pytest.raises(Exception, match="NULL in the Api"):
        it.later()


def test_a_table_that_the_library_lacks(tmp_path):
    it = with_spec(tmp_path, TABLE, TABLE_SPEC % 4, TABLE_SOURCE)
    with pytest.raises(Exception, match="got 0 for the address of its Api"):
        it.live()


def test_a_pointer_to_a_function_equals_its_constant(tmp_path):
    header = """
        typedef void (*handler)(int); typedef struct { handler run; } action;
        #define IGNORE ((handler)1)
        #define FAILED ((handler)-1)
        handler swap(int signal, handler next);
    """
    raw = bind(tmp_path, header, "handler swap(int s, handler n) { return s ? FAILED : n; }").raw
    assert raw.swap(1, None) == raw.FAILED != raw.swap(0, raw.IGNORE) == raw.IGNORE
    assert raw.action(raw.IGNORE).run in {raw.IGNORE}


OWNED = """
typedef struct solver *solver_t; typedef struct factors *factors_t;
typedef struct { _Alignas(64) unsigned char data[512]; } plan_t;
void solver_create(solver_t *solver); void solver_destroy(solver_t solver);
void factors_create(solver_t solver, factors_t *factors);
void factors_destroy(%s);
void plan_init(plan_t *plan, int rows); void plan_destroy(const plan_t *plan);
int plan_rows(const plan_t *plan);
const char *take_log(void);
"""
OWNED_SOURCE = """
#include <string.h>
static char log[99], taken[99];
void solver_create(solver_t *solver) { *solver = (solver_t)8; }
void solver_destroy(solver_t solver) { strcat(log, "s"); }
void factors_create(solver_t solver, factors_t *factors) { *factors = (factors_t)16; }
void factors_destroy(%s) { strcat(log, (long)solver == 8 && (long)factors == 16 ? "f" : "?"); }
void plan_init(plan_t *plan, int rows) { plan->data[511] = (long)plan & 63 ? 0 : rows; }
void plan_destroy(const plan_t *plan) { strcat(log, plan->data[511] == 3 ? "p" : "?"); }
int plan_rows(const plan_t *plan) { return plan->data[511]; }
const char *take_log(void) { strcpy(taken, log); return *log = 0, taken; }
"""


@pytest.mark.parametrize("step", [1, -1])
def test_handles_with_an_owner_and_in_our_storage(tmp_path, step):
    both = ", ".join(["solver_t solver", "factors_t factors"][::step])
    spec = """[handles]
        factors_t = { create = "factors_create", destroy = "factors_destroy" }
        plan_t = { create = "plan_init", destroy = "plan_destroy" }
    """
    it = with_spec(tmp_path, OWNED % both, spec, OWNED_SOURCE % both)
    with it.Solver() as solver:
        it.Factors(solver).close()
        it.factors_destroy(*[solver, it.Factors(solver)][::step])
        left = it.Factors(solver)
    assert it.take_log() == "fffs" and left.closed
    factors, plan = it.Factors(it.Solver()), it.Plan(3)
    gc.collect()
    assert (it.take_log(), plan.rows()) == ("", 3)
    del factors, plan
    assert it.take_log() == "fsp"


def test_our_storage_outlives_what_was_made_with_it(tmp_path):
    header = """
        typedef struct { int magic; } lib_t; typedef struct { const lib_t *lib; } plan_t;
        void lib_init(lib_t *lib); void lib_end(lib_t *lib);
        void plan_init(const lib_t *lib, plan_t *plan); void plan_end(plan_t *plan);
        int plan_magic(const plan_t *plan);
    """
    source = """
        void lib_init(lib_t *lib) { lib->magic = 42; } void lib_end(lib_t *lib) { lib->magic = 0; }
        void plan_init(const lib_t *lib, plan_t *plan) { plan->lib = lib; }
        void plan_end(plan_t *plan) {} int plan_magic(const plan_t *p) { return p->lib->magic; }
    """
    spec = """[handles]
        lib_t = { create = "lib_init", destroy = "lib_end" }
        plan_t = { create = "plan_init", destroy = "plan_end" }
    """
    it = with_spec(tmp_path, header, spec, source)
    plan = it.Plan(it.Lib())
    gc.collect()
    assert plan.magic() == 42


def test_a_record_that_the_library_allocates_is_not_our_storage(tmp_path):
    header = "typedef struct n { int v; } node; void make(node *up, node **out); void drop(node *);"
    spec = """handles.node = { create = "make", destroy = "drop" }
        functions.make = { up = "optional", out = "out owned" }
    """
    it = with_spec(tmp_path, header, spec)
    assert it.Node.SIZEOF == 4 and it.NodeHandle


@pytest.mark.parametrize("type_, value", [("short", 40000), ("unsigned", -1), ("long", 1 << 63)])
def test_a_callback_cannot_return_the_other_sign(tmp_path, monkeypatch, type_, value):
    header = f"long call({type_} (*f)(void))"
    it = bind(tmp_path, f"{header};", f"{header} {{ return f(); }}")
    monkeypatch.setattr("sys.unraisablehook", (errors := []).append)
    assert it.call(lambda: value) == it.raw.call(lambda: value) == 0
    assert [each.exc_type for each in errors] == [OverflowError] * 2
