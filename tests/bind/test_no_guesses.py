"""What cannot be bound rightly stays in `raw`, and REPORT.md has the reason."""

import pytest

from ..support import bind, compile_library, generate, report, run, with_spec, write


def with_warnings(folder, header, spec):
    write(folder / "it.h", header)
    path = write(folder / "it.toml", f"format = 1\n{spec}")
    assert run("generate", path, "--name", "x", "-o", folder, "--strict")[0] == 2
    return generate(folder, path).it


@pytest.mark.parametrize(
    "prototype, roles, reason",
    [
        ("void f(float *p, int n)", 'p = "out bytes(n * 4)"', "`bytes(n * 4)` has no effect"),
        ("void f(void *p, void *q, int n)", '"p q" = "host size(n)"', "another parameter supplies"),
        ("void f(int n)", 'n = "requires(n > 0)"', "`requires(n > 0)` has no effect"),
        ("void f(float p[4])", 'p = "out length(2)"', "less than the 4 items of p"),
        ("void f(const float p[4])", 'p = "length(1 + 2)"', "less than the 4 items of p"),
        ("void f(char p[16])", 'p = "out text length(8)"', "less than the 16 items of p"),
        ("void f(float p[4])", 'p = "host holds(3)"', "less than the 4 items of p"),
        ("void f(float p[4])", 'p = "host bytes(4)"', "less than the 4 items of p"),
        ("void f(char p[static 0x20])", 'p = "out length(16)"', "less than the 32 items of p"),
        ("enum { M = 4 }; void f(int p[restrict 2 * M])", 'p = "out length(4)"', "the 8 items"),
        ("void f(unsigned char p[32u])", 'p = "out length(16) as(char)"', "the 32 items"),
        ("void *f(void)", 'return = "address fails(result == None)"', "can never be true"),
        ("unsigned f(void)", 'return = "fails(not result >= 0)"', "can never be true"),
        ("unsigned f(void)", 'return = "errno(-result)"', "can never be true"),
        ("unsigned long f(void)", 'return = "status ready(-1)"', "can never be true"),
        ("void f(char *p)", 'p = "text"', "C may write to p"),
        ("void f(char *p)", 'p = "path"', "C may write to p"),
        ("void f(char *p, int n)", 'p = "text length(n)"', "C may write to p"),
        ("unsigned f(void)", 'return = "fails(result < 0)"', "can never be true"),
        ("unsigned long f(void)", 'return = "fails(-1 == result)"', "can never be true"),
        ("unsigned char f(void)", 'return = "fails(result in (-1, 256))"', "can never be true"),
        ("void *f(int n)", 'return = "address fails(n and result == -1)"', "can never be true"),
        ("struct s { int a; }; void f(struct s p)", "p = \"requires(p.b, 'no')\"", "no property b"),
    ],
)
def test_a_function_with_a_fault_stays_in_raw(tmp_path, prototype, roles, reason):
    it = with_warnings(tmp_path, f"{prototype}; int g(int);", f"[functions.f]\n{roles}")
    assert not hasattr(it, "f") and it.raw.f and it.g
    (line,) = (each for each in report(it).splitlines() if each.startswith("| `f` |"))
    assert "its roles have a fault" in line and reason in line


def test_so_do_all_of_a_faulty_pattern_and_those_that_need_them(tmp_path):
    spec = 'patterns = [{ parameter = "p", role = "out bytes(8)" }]\nfunctions.h.n = "fixed(f())"'
    it = with_warnings(tmp_path, "void f(int *p); void g(long *p); void h(int n);", spec)
    assert not any(hasattr(it, each) for each in "fgh") and "it needs f" in report(it)


def test_the_right_roles_are_no_fault(tmp_path):
    header = "int f(char *p); void g(float p[4]); int h(int n);"
    source = "int f(char *p) { return *p; } void g(float p[4]) {} int h(int n) { return n; }"
    spec = """[functions]
        f.p = "in text"
        g.p = "out length(4)"
        h = { n = "requires(n != 1, 'is 1 :) or (')", return = "fails(result < 0)" }
    """
    it = with_spec(tmp_path, header, spec, source)
    assert (it.f("A"), len(it.g()), it.h(2)) == (65, 4, 2)
    with pytest.raises(ValueError, match=r"n is 1 :\) or \("):
        it.h(1)


WORKER = "typedef struct w *worker_t; void destroy_worker(worker_t);"


@pytest.mark.parametrize(
    "header, name, reason",
    [
        ("int f(const char *text, unsigned long size);", "f", "size may be the length of text"),
        ("int f(int n, const char *text);", "f", "n may be the length of text"),
        ("typedef int wchar_t; int f(const wchar_t *s, long len);", "f", "len may be the length"),
        ("int f(const char *s, int flags, long len);", "f", "len may be the length of s"),
        ("int f(const char *s, unsigned cch);", "f", "cch may be the length of s"),
        ("int f(const char *begin, const char *end);", "f", "end may be the end of begin"),
        (
            "int f(const char *key, const char *v, int keylen);",
            "f",
            "keylen may be the length of key",
        ),
        ("void f(void (*log)(const char *, int));", "f", "its callback's arg0"),
        (WORKER + "void create_many(worker_t *out, long k);", "create_many", "k may be"),
        (WORKER + "void create(worker_t *out, int batchCount);", "create", "batchCount may be"),
        (WORKER + "void create(worker_t *, int);", "create", "arg1 may be"),
        ("const char *f(void); int f_len(void);", "f", "f_len may tell the length"),
        (WORKER + "void create(worker_t *out, int count);", "create", "count may be the length"),
        (WORKER + "void create_workers(int k, worker_t *out);", "create_workers", "k may be"),
        ("struct p { int x; }; void f(void (*all)(struct p *p, int n));", "f", "its callback's p"),
    ],
)
def test_a_length_is_not_guessed_at(tmp_path, header, name, reason):
    it = bind(tmp_path, header)
    assert not hasattr(it, name) and getattr(it.raw, name) and reason in report(it)


def test_other_integers_are_no_lengths(tmp_path):
    header = (
        WORKER + "void create_worker(worker_t *out, int flags); int f(const char *p, int mode);"
    )
    it = bind(tmp_path, header)
    assert it.create_worker and it.f


def test_a_name_goes_to_the_declaration_that_is_spelled_so(tmp_path):
    header = """
        typedef struct { short x; } point; typedef struct { double x; } Point;
        typedef enum { KEY_a = 97, KEY_A = 65, KEY_SPACE = 32 } key;
        #define limit 1
        #define LIMIT 2
    """
    it = bind(tmp_path, header)
    assert (it.Point, it.Key.A, it.LIMIT) == (it.raw.Point, 65, 2)
    assert [each.name for each in it.Key] == ["A", "SPACE"]


def test_so_does_the_name_of_a_parameter(tmp_path):
    header = "int f(int arg1, int); int g(int fooBar, int foo_bar);"
    it = bind(tmp_path, header, "".join(f"int {n}(int a, int b) {{ return a - b; }}" for n in "fg"))
    assert it.f(5, 3) == it.g(foo_bar_=5, foo_bar=3) == 2


def test_a_buffer_is_as_large_as_its_declaration(tmp_path):
    it = with_spec(tmp_path, "void f(int p[8]);", 'functions.f.p = "host"', "void f(int p[8]) {}")
    it.f(bytearray(32))
    with pytest.raises(ValueError, match="32"):
        it.f(bytearray(31))


def test_a_status_is_one_by_any_name(tmp_path):
    header = "typedef enum { FINE, BAD } code; typedef code other; other f(void);"
    it = with_spec(tmp_path, header, 'status.type = "code"', "other f(void) { return BAD; }")
    with pytest.raises(it.Error):
        it.f()


def test_deep_unions_by_value(tmp_path):
    header = "".join(f"union u{i + 1} {{ union u{i} a, b; }};" for i in range(60))
    header = f"union u0 {{ int x; }}; {header} int take(union u60 value);"
    # It travels as an int does. gcc itself needs 2^60 steps to find that out.
    library = compile_library("int take(int v) { return v; }", tmp_path / "libit.so")
    it = generate(tmp_path, write(tmp_path / "it.h", header), "--library", library)
    assert it.take(it.U60.from_buffer_copy(b"\7\0\0\0")) == 7


def test_limits(tmp_path):
    status, printed = run(
        "generate", write(tmp_path / "it.h", f"int a{'[1]' * 1000};"), "-o", tmp_path
    )
    assert status == 2 and "nested deeper than the limit" in printed
    lines = [f'e{i} = "{" + ".join([f"e{i + 1}"] * 20)}"' for i in range(6)]
    spec = "\n".join(['format = 1\nfunctions.f.n = "fixed(e0)"\n[expressions]\ne6 = "1"', *lines])
    write(tmp_path / "it.h", "void f(int n);")
    status, printed = run("generate", write(tmp_path / "it.toml", spec), "-o", tmp_path)
    assert status == 2 and "more than 10000 characters" in printed
