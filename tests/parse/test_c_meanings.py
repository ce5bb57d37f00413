"""Corners of C in which a binding could give a wrong value, each against the compiled library."""

import ctypes
import errno
import threading

import pytest

from ..support import bind, compile_library, generate, load, report, run, with_spec, write


def test_errno_is_kept_for_each_thread(tmp_path):
    package = bind(tmp_path, "int fail(int);", "#include <errno.h>\nint fail(int e) { errno = e; }")
    for layer, number in ((package, errno.EPERM), (package.raw, errno.EACCES)):
        layer.fail(number)
        (other := threading.Thread(target=layer.fail, args=[errno.EIO])).start()
        other.join()
        assert ctypes.get_errno() == number


@pytest.mark.parametrize(("flags", "size"), [("", 8), ("-std=gnu11", 4)])
def test_the_dialect_is_gnu17_unless_the_compiler_is_told(tmp_path, monkeypatch, flags, size):
    monkeypatch.setenv("CC", f"gcc {flags}")
    header = "#if __STDC_VERSION__ >= 201710L\ntypedef long tick;\n#else\ntypedef int tick;\n#endif"
    assert ctypes.sizeof(bind(tmp_path, header).raw.tick) == size


def test_plain_char_has_the_compilers_sign(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "gcc -funsigned-char")
    header = "typedef struct { char one, two[2]; } pair; char same(char); void fill(char *to);"
    source = "char same(char c) { return c; } void fill(char *to) { *to = 201; }"
    it = with_spec(tmp_path, header, 'functions.fill.to = "out"', source)
    pair = it.Pair(200, [255])
    assert (it.raw.same(200), it.same(200), it.fill(), pair.one, pair.two[0]) == (
        *(200, 200, 201, 200, 255),
    )


def test_an_enum_that_mode_narrows(tmp_path):
    header = """
        enum shade { LIGHT, DARK };
        typedef enum shade shade8 __attribute__((mode(QI)));
        typedef struct { shade8 front; unsigned char gloss; short pad; } paint;
        paint sample(void);
    """
    raw = bind(tmp_path, header, "paint sample(void) { return (paint){DARK, 7}; }").raw
    assert (ctypes.sizeof(raw.shade8), raw.sample().front, raw.sample().gloss) == (1, raw.DARK, 7)


def test_an_unnamed_member_of_a_named_type(tmp_path, monkeypatch):
    header = (
        "typedef struct { int kind, length; } head; typedef struct { head; int body; } message;"
    )
    assert bind(tmp_path, header).Message.SIZEOF == 4
    monkeypatch.setenv("CC", "gcc -fms-extensions")
    message = bind(tmp_path, header).Message
    assert (message.SIZEOF, message.length.offset, message.body.offset) == (12, 4, 8)


SERIES = """
    typedef struct { int count; int values[]; } series;
    typedef struct { short length; char name[1]; } label;
    typedef struct { int id; char name[]; } entry;
    series *squares(int count); label *make_label(void); entry *make_entry(void);
"""
MAKERS = """
    #include <stdlib.h>
    #include <string.h>
    series *squares(int count) {
        series *s = malloc(sizeof *s + count * sizeof(int));
        for (s->count = 0; s->count < count; s->count++) s->values[s->count] = s->count * s->count;
        return s;
    }
    label *make_label(void) { return memcpy(malloc(8), "\\3\\0a\\0c", 5); }
    entry *make_entry(void) { return memcpy(malloc(8), "\\1\\0\\0\\0abc", 8); }
"""


def test_a_flexible_array_in_memory_from_c(tmp_path):
    raw = bind(tmp_path, SERIES, MAKERS).raw
    values = raw.squares(4).contents.values
    values[0] = 5
    assert (values[:4], values[3], values[1:4:2]) == ([5, 1, 4, 9], 9, [1, 9])
    name = raw.make_entry()[0].name
    assert (name.value, str(name), name == "abc", name == b"abc") == (b"abc", "abc", True, True)
    for whole in (len, list, bytes):
        with pytest.raises(TypeError, match="length of this array is not known"):
            whole(values)
    for position in (-1, slice(None), slice(-2, 4)):
        with pytest.raises(IndexError, match="unknown length"):
            values[position]


def test_a_final_array_with_its_count(tmp_path):
    spec = 'fields.series.values = "length(count)"\nfields.label.name = "length(length)"'
    it = with_spec(tmp_path, SERIES, spec, MAKERS)
    assert list(it.raw.squares(3).contents.values) == [0, 1, 4]
    assert bytes(it.raw.make_label().contents.name) == b"a\0c"
    ours = it.Series.from_buffer(bytearray(12))
    ours.values = [7, 8]
    assert (ours.count, ours.values) == (2, [7, 8])
    with pytest.raises(ValueError, match="room for 2 items"):
        ours.values = [1, 2, 3]


def test_preset_fields(tmp_path):
    header = """
        #define INFO_V2 (sizeof(info) | 2 << 24)
        typedef struct { unsigned version; float gain; } info;
        typedef struct { unsigned long size; info inner[2]; } outer;
        unsigned get_info(info *found);
    """
    spec = """
        fields.info = { version = "default(INFO_V2)", gain = "default(1 / 2)" }
        fields.outer.size = "default(SIZEOF)"
        functions.get_info.found = "out"
    """
    it = with_spec(tmp_path, header, spec, "unsigned get_info(info *i) { return i->version; }")
    version = 8 | 2 << 24
    assert it.get_info() == (version, it.Info(version, 0.5))
    assert it.Outer().inner[1].version == it.Info.array(2)[1].version == version
    assert (it.Outer().size, it.Info(version=0).version) == (24, 0)
    assert it.Info.from_buffer_copy(bytes(8)).version == 0
    write(tmp_path / "it.toml", 'format = 1\nfields.info.version = "default(-1)"')
    status, printed = run("generate", tmp_path / "it.toml", "-o", tmp_path)
    assert status == 2 and "it.toml:2: version is no number" in printed


def test_constants_that_are_text_records_and_arrays(tmp_path):
    package = bind(
        tmp_path,
        """
        typedef struct { unsigned char r, g, b; } colour;
        #define TEAL ((colour){0, 128, 128})
        static const colour GREY = {9, 9, 9};
        static const short STEPS[] = {1, -2};
        static const char MAGIC[] = "PK7";
        static const char *const TITLE = "packet";
        """,
    )
    for layer in (package, package.raw):
        layer.TEAL.r = 1
        assert (layer.TEAL, layer.GREY.b) == (package.Colour(0, 128, 128), 9)
        assert (layer.STEPS, layer.MAGIC, layer.TITLE) == ([1, -2], "PK7", "packet")


def test_a_macro_that_names_a_member(tmp_path):
    header = """
        struct address { char tag; union { unsigned char bytes[4]; unsigned word; } inner; };
        #define address_word inner.word
        #define address_last inner.bytes[3]
    """
    address = bind(tmp_path, header).Address_(address_word=0x04030201)
    assert (address.inner.bytes, address.address_last) == ([1, 2, 3, 4], 4)
    assert "address_word" not in repr(address)


def test_parts_among_the_system_headers(tmp_path, monkeypatch):
    write(tmp_path / "system/bits/it.h", "#define GADGET_LAZY 1\n")
    monkeypatch.setenv("C_INCLUDE_PATH", str(tmp_path / "system"))
    assert bind(tmp_path, "#include <bits/it.h>\nint gadget_open(int);").raw.GADGET_LAZY == 1


def test_a_transparent_union(tmp_path):
    header = """
        struct near { int port; }; struct far { int port, zone; };
        typedef union { struct near *a; struct far *b; } any __attribute__((transparent_union));
        int port_of(any address);
    """
    package = bind(tmp_path, header, "int port_of(any a) { return a.a ? a.a->port : -1; }")
    far = package.Far(80, 1)
    for layer in (package, package.raw):
        assert [layer.port_of(each) for each in (ctypes.byref(far), far, None)] == [80, 80, -1]


def test_wide_text(tmp_path):
    header = """
        #include <stddef.h>
        typedef wchar_t WCHAR; typedef struct { const WCHAR *name; } named;
        const WCHAR *rest(const WCHAR *text);
    """
    package = bind(
        tmp_path,
        header,
        "const WCHAR *rest(const WCHAR *text) { return L\"üß\" + (*text == 'g'); }",
    )
    assert (package.rest("grüß"), package.raw.rest("x").value) == ("ß", "üß")
    assert package.Named("é").name.value == "é"


def test_a_c_name_never_calls_another_function(tmp_path):
    header = "int readLevel(void); int read_level(void); int getSum(void); int get_sum(int *);"
    source = "int readLevel(void) { return 1; } int read_level(void) { return 2; }"
    package = bind(tmp_path, header, source)
    assert (package.read_level(), package.raw.readLevel()) == (2, 1)
    assert not hasattr(package, "get_sum") and "is another function's in C" in report(package)


def test_a_prefix_is_dropped_only_at_the_end_of_a_word(tmp_path):
    header = """
        typedef struct { int x; } myth; typedef struct box box;
        int mystery(void); int my_open(void); int myClose(void); int mystify(box *);
        #define MYSTIC 1
        #define MY_LIMIT 2
    """
    library = compile_library("int mystery(void) { return 7; }", tmp_path / "lib.so")
    options = "--library", library, "-o", tmp_path / "out", "--no-format"
    assert run("generate", write(tmp_path / "my.h", header), *options)[0] == 0
    my = load(tmp_path / "out", "my")
    assert {"mystery", "open", "close", "Myth", "MYSTIC", "LIMIT"} <= set(dir(my))
    assert not any(hasattr(my, each) for each in ("stery", "Th", "STIC")) and my.mystery() == 7


def test_a_cxx_class_may_have_any_name(tmp_path):
    header = write(tmp_path / "it.hpp", "struct Frame { int side = 3; int area() { return 9; } };")
    assert generate(tmp_path, header, "--type", "Frame=Frame").Frame().area() == 9


def test_a_cxx_member_that_shares_its_bytes(tmp_path):
    text = "struct Empty {}; struct Counter { [[no_unique_address]] Empty policy; int count = 7; };"
    counter = generate(tmp_path, write(tmp_path / "it.hpp", text), "--type", "C=Counter").C()
    counter.policy = type(counter.policy)()
    assert counter.count == 7
