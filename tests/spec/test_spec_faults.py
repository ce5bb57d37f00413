"""Every word of a spec has its effect, or is reported with its file and line."""

import pytest

from cubindgen.resolve.scope import ELEMENTS
from cubindgen.spec.lines import key_lines

from ..support import ROOT, run, write

HEADER = """
#include <stddef.h>
typedef enum { OK, BAD, BUSY } result_t;
typedef enum { MODE_A, MODE_B } mode_t_;
typedef struct { int code; } report_t;
typedef struct box *box_t;
typedef struct crate_s crate_t;
typedef int plain_t;
result_t box_create(box_t *box);
result_t box_destroy(box_t box);
result_t get(int *value);
result_t put(int n);
result_t scale(float alpha);
result_t mode(mode_t_ mode, int last);
result_t fill(float *values, int n);
result_t blob(void *data, int n);
result_t two(void *data, void *more, int n);
result_t read(void *data, size_t *n, int *more);
result_t use(box_t box, const report_t *report, void *data);
result_t weigh(box_t box, int *grams);
result_t each(void (*visit)(int));
result_t bare(struct crate_s *crate);
report_t report(void);
const char *name(void);
int count(void);
"""
STATUS = 'status.type = "result_t"\n'

# A line of a spec, and what is to be said of it.
FAULTS = [
    ('functions.get.value = "out optional"', "`optional` has no effect on int *value"),
    ('functions.get.value = "out owned"', "`owned` has no effect"),
    ('functions.get.value = "out bytes(4)"', "`bytes(4)` has no effect"),
    ('functions.get.value = "out as(char)"', "C writes 4 bytes, but char has 1"),
    ('functions.get.value = "out default(1)"', "`default(1)` has no effect"),
    ("functions.fill.values = \"host element('flaot32') holds(n)\"", "did you mean float32"),
    ("functions.blob.data = \"host bytes(itemsize('in32'))\"", "no element type is called"),
    ('functions.blob.data = "host size(n) element(zzz)"', "no parameter or constant is called"),
    ('functions.blob.data = "host holds(n)"', "`holds(n)` has no effect"),
    ('functions.blob.data = "host size(n) holds(4)"', "`holds(4)` has no effect"),
    ('functions.blob.data = "host unit(4)"', "`unit(4)` has no effect"),
    ('functions.blob.data = "host bytes(strided(n))"', "strided takes 3 arguments, not 1"),
    ('functions.blob.data = "host bytes(1) bytes(2)"', "`bytes(1)` has no effect"),
    ('functions.blob.data = "device text"', "`text` has no effect"),
    ('functions.blob.data = "scalar"', "the type of data is not known"),
    ('functions.blob.data = "host keep(n)"', "`keep(n)` has no effect"),
    ('functions.blob.data = "described(n)"', "n is no handle that describes"),
    ('functions.blob.data = "arguments(n)"', "no handle that [handles] calls a kernel"),
    ('functions.two."data more" = "host size(n)"', "another parameter supplies n"),
    ('functions.put.n = "pad(zzz)"', "`pad(zzz)` has no effect on int n"),
    ('functions.fill.values = "out length(n / 2)"', "`//` gives one"),
    ('functions.fill.values = "out length(-1)"', "it is too small"),
    ('functions.fill.values = "length(n) as(char)"', "C reads 4 bytes, but char has 1"),
    ('functions.blob.data = "host bytes(n, 4)"', "it is no integer"),
    ('functions.blob.data = "host bytes(len(n))"', "len does not take just a number"),
    ('functions.blob.data = "host bytes(n[0])"', "a number has no items"),
    ('functions.blob.data = "host bytes(n.size)"', "a number has no property size"),
    ('functions.blob.data = "host element(n)"', "no name of an element type"),
    ('functions.blob.data = "host span(n) unit(0)"', "it is too small"),
    ("functions.blob.data = \"scalar element('float8_e5m2')\"", "Python has no number of type"),
    ('functions.put.n = "fixed(1 << 40)"', "n cannot be 1 << 40"),
    ('functions.put.n = "default(-1.5)"', "n cannot be -1.5"),
    ('functions.scale.alpha = "optional"', "`optional` has no effect on float alpha"),
    ('functions.put.return = "ready(OK)"', "no failing status"),
    ('functions.put.return = "ready(BAD or BUSY)"', "no failing status"),
    ('only = ["it.h", "other.h"]', "no header is called other.h"),
    ('functions.put.n = "requires(n > 0)"', "a complaint in quotes"),
    ('functions.put.n = "captures"', "it needs a stream"),
    ('functions.put.return = "ordered(1)"', "`ordered(1)` has no effect"),
    ('functions.get.value = "out queued(1)"', "`queued(1)` has no effect"),
    ('fields.report_t.code = "bytes(4)"', "`bytes(4)` has no effect on code"),
    ("handles.box_t.queues = true", "get_stream and set_stream"),
    ('functions.put.n = "device"', "`device` has no effect"),
    ('functions.put.n = "text"', "`text` has no effect"),
    ('functions.put.n = "also(box_t)"', "`also(box_t)` has no effect"),
    ('functions.put.n = "consumed"', "`consumed` has no effect"),
    ('functions.put.n = "default(None)"', "n cannot be None"),
    ('functions.put.n = "fixed(1.5)"', "n cannot be 1.5"),
    ('functions.put.n = "as(float)"', "in other registers"),
    ('functions.scale.alpha = "scalar"', "`scalar` has no effect"),
    ('functions.mode.mode = "default(MODE_A)"', "a default for each one after it"),
    ('functions.mode = { mode = "default(BUSY)", last = "default(0)" }', "mode cannot be BUSY"),
    ('functions.each.visit = "callback once(True)"', "`once(True)` has no effect"),
    ('functions.read = { data = "host size(n)", n = "inout", more = "out" }', "`inout` has no"),
    ('functions.read = { data = "out length(n)", "n more" = "out" }', "but n is an output"),
    ('functions.use = { report = "in", data = "host bytes(report.cod)" }', "did you mean code"),
    ('functions.use = { report = "in", data = "host bytes(box.size)" }', "no property size"),
    ('functions.use = { report = "in remember(box)", data = "host" }', "only in a class's Create"),
    ('functions.weigh.grams = "out remember(box)"', "a handle with a `base`"),
    ('functions.weigh.grams = "out omit(skip) remember(box)"', "`remember(box)` has no effect"),
    ('functions.use.report = "in"', "the role of void *data is not known"),
    ('functions.box_destroy.box = "optional"', "`optional` has no effect"),
    ('functions.put.return = "device length(zzz)"', "`length(zzz)` has no effect on the result"),
    ('functions.put.return = "flag"', "`flag` has no effect"),
    ('functions.put.return = "fixed(None)"', "`fixed(None)` has no effect"),
    ('functions.put.return = "ready(BUSY, MODE_B)"', "no failing status"),
    ('functions.count.return = "ready(1)"', "`ready(1)` has no effect"),
    ('functions.count.return = "explain(1)"', "`explain(1)` has no effect"),
    ('functions.name.return = "text owned(no_such_function)"', "no function is called no_such"),
    ('functions.name.return = "text owned(put)"', "put cannot free text"),
    ('patterns = [{ type = "int", role = "pad(1)" }]', "`pad(1)` has no effect"),
    ('patterns = [{ type = "float", role = "name(a)" }, { type = "float", role = "" }]', "replace"),
    ("handles.crate_t = {}", "no function takes or gives a crate_t *"),
    ("handles.box_t.describes = true", "needs a `base`"),
    ("handles.box_t.kernel = true", "get_param_info"),
    ('handles.box_t.words = ["bx"]', "has the word bx"),
    ('handles.box_t.constructors.again = "count"', "a constructor needs"),
    ('handles.box_t = { borrowed = true, destroy = "box_destroy" }', "is borrowed"),
    ('names.prefixes = ["lib_"]', "no name has lib_"),
    ('names.marks = ["p"]', "no name has p"),
    ('rename.plain_t = "Plain"', "has no Python name to change"),
    ('enums.report_t = "X"', "is not an enum"),
    ('enums.mode_t_ = "MODUS"', "no member of mode_t_ starts with"),
    ('elements.plain_t = "int"', "no element type is called 'int'"),
    ('expressions.spare = "1"', "no expression uses spare"),
    ('tables.spare.MODE_A = "a"', "no expression uses spare"),
    ('attributes.mode_t_.MODE_A = "int"', "no `attribute` role"),
    ('library.loaded_version = "count()"', "needs library.header_version"),
    ("library.backward_compatible = true", "needs library.loaded_version"),
    ('topics = { first = "put", second = "put" }', "no function is left for the topic first"),
]
WITHOUT_STATUS = [
    ('status.type = "report_t"', "report_t cannot be a status"),
    ('status.explain = ["name()"]', "needs status.type"),
]


def generate(folder, spec, *options):
    write(folder / "it.h", HEADER)
    common = "--name", "made", "-o", folder, "--no-format"
    return run("generate", write(folder / "it.toml", spec), *common, *options)


@pytest.mark.parametrize("line, complaint", FAULTS + WITHOUT_STATUS)
def test_a_fault_warns_and_is_an_error_if_strict(tmp_path, line, complaint):
    status = "\n" if line.startswith("status") else STATUS
    spec, place = f"format = 1\n{status}# {line}\n{line}\n", f"{tmp_path}/it.toml:4: "
    for options, expected, label in ((["--strict"], 2, ""), ([], 0, "warning: ")):
        code, printed = generate(tmp_path, spec, *options)
        lines = [each for each in printed.splitlines() if complaint in each]
        assert code == expected and lines and place + label in lines[0], printed
        assert (tmp_path / "made").exists() == (expected == 0)
    report = (tmp_path / "made/it/REPORT.md").read_text()
    assert [
        each
        for each in report.splitlines()
        if each.startswith("- it.toml:4: ") and complaint in each
    ]


def test_a_pattern_need_only_count_somewhere(tmp_path):
    pattern = '{ function = "get use", type = "int * | void *", role = "out optional" }'
    use = 'functions.use = { report = "in", data = "+as(address)" }'
    spec = f"format = 1\npatterns = [{pattern}]\n{use}"
    code, printed = generate(tmp_path, spec, "--strict")
    assert code == 0, printed


def test_a_typedef_of_void_stays_an_address_if_roles_say_so(tmp_path):
    write(tmp_path / "v.h", "typedef void V; V *v_open(void); int v_find(V **found);")
    roles = 'functions.v_open.return = "address"\nfunctions.v_find.found = "out"\n'
    spec = write(tmp_path / "v.toml", f"format = 1\nhandles.V = {{}}\n{roles}")
    code, printed = run("generate", spec, "--name", "made", "-o", tmp_path, "--no-format")
    assert code == 0 and "v.toml:2: warning: V is no handle" in printed
    assert "def v_find() -> tuple[int, int]" in (tmp_path / "made/v/_functions/v.py").read_text()


def test_strict_refuses_entries_for_other_headers(tmp_path):
    spec = 'format = 1\nwheel = "absent"\nfunctions.gone.x = "out"\n'
    assert generate(tmp_path, spec)[0] == 0
    assert "- it.toml:3: functions: gone" in (tmp_path / "made/it/REPORT.md").read_text()
    code, printed = generate(tmp_path, spec, "--strict")
    assert code == 2 and "it.toml:3: functions: gone matches nothing" in printed


def test_a_cxx_spec_has_no_use_for_the_keys_of_c(tmp_path):
    write(tmp_path / "it.hpp", "struct Pair { int a, b; };")
    spec = write(tmp_path / "it.toml", 'format = 1\ncxx.types.Pair = "Pair"\nrename.Pair = "Two"\n')
    code, printed = run("generate", spec, "-o", tmp_path, "--strict")
    assert code == 2 and "it.toml:3: `rename` has no effect beside [cxx]" in printed


def test_lines_of_keys():
    text = """a = 1.5 # b = 2
    "c.d" . 'e' = '''
    [f]''''
    g = [
      { h = "]", i = [1,
        2] },  # j
      { h = 1979-05-27 07:32:00 },
    ]
    [[k]]
    [[k]]
    [k.l]
    m = \"\"\"\\\"\"\"\"
    """
    lines = key_lines(text)
    assert (lines["a",], lines["c.d", "e"], lines["g", 0, "i", 1], lines["g", 1, "h"]) == (
        1,
        2,
        6,
        7,
    )
    assert (lines["k", 0], lines["k", 1, "l", "m"]) == (9, 12) and not {
        ("b",),
        ("f",),
    } & lines.keys()


def test_the_run_time_knows_the_same_element_types():
    from cubind._support.memory.elements import ITEMSIZES

    assert ELEMENTS == {*ITEMSIZES, "bits"}
    assert all(f"`{each}`" in (ROOT / "docs/roles.md").read_text() for each in ELEMENTS)
