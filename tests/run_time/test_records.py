"""The struct API, with CUtensorMap as the model."""

import copy
import ctypes
import gc
import pickle
import threading
import weakref

import numpy as np
import pytest

import cubind
from cubind import cublaslt, driver
from cubind.driver import TensorMap

from ..support import bind


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    header = """
        typedef struct { _Alignas(256) long x; } big_t;
        typedef struct node { char tag; big_t big; struct node *next; const char *text; void *any;
                              int (*call)(int); short grid[2][3]; char name[4];
                              signed bits : 3; } node_t;
        typedef struct { int count; double items[]; } flexible_t;
        typedef struct { char c; double d; } padded_t;
        int call(node_t *node, int x);
    """
    return bind(
        tmp_path_factory.mktemp("records"),
        header,
        "int call(node_t *n, int x) { return n->call(x); }",
    ).raw


def aligned_buffer(nbytes):
    whole = np.zeros(nbytes + 128, np.uint8)
    return whole[-whole.ctypes.data % 128 :][:nbytes]


def test_layout():
    assert (TensorMap.SIZEOF, TensorMap.ALIGNOF, TensorMap.opaque.offset) == (128, 128, 0)
    assert (cubind.sizeof(TensorMap), cubind.alignof(TensorMap()), ctypes.sizeof(TensorMap)) == (
        128,
    ) * 3


def test_instances_are_aligned_however_they_are_made(raw):
    for cls in (TensorMap, raw.big_t, raw.node_t):
        for _ in range(20):
            with cubind.MemoryStack() as stack, cls.malloc() as one, cls.calloc(3) as three:
                made = [
                    cls(),
                    copy.copy(one),
                    copy.deepcopy(one),
                    pickle.loads(pickle.dumps(one)),
                    one,
                ]
                made += [
                    cls.from_buffer_copy(bytes(cls.SIZEOF)),
                    *cls.array(2),
                    *copy.copy(three),
                    *(cls * 2)(),
                ]
                made += [stack.calloc(cls), *stack.malloc(cls, 2), *three]
                assert not any(ctypes.addressof(each) % cls.ALIGNOF for each in made)
                assert all(each == cls() for each in made)


def test_array_fields_are_checked():
    m = TensorMap(opaque=range(4))
    m.opaque[-1] = 7
    assert m.opaque[:5] == [0, 1, 2, 3, 0] and m.opaque[15] == 7 and len(m.opaque) == 16
    for action, error in (
        (lambda: m.opaque[16], IndexError),
        (lambda: m.opaque.__setitem__(-17, 0), IndexError),
        (lambda: m.opaque.__setitem__(0, 1 << 64), OverflowError),
        (lambda: setattr(m, "opaque", [9] * 17), ValueError),
        (lambda: setattr(m, "opaque", [9, "9"]), TypeError),
        (lambda: setattr(m, "opaqeu", 1), AttributeError),
        (lambda: TensorMap(opaqeu=1), TypeError),
    ):
        with pytest.raises(error):
            action()
    assert m.opaque[0] == 0


def test_kinds_of_field(raw):
    node = raw.node_t(tag=b"x", grid=[[1, 2], [3]], name="abc", bits=-4, text="é", big={"x": 5})
    assert (node.tag, node.grid, node.name, node.bits, node.big.x) == (
        120,
        [[1, 2, 0], [3, 0, 0]],
        "abc",
        -4,
        5,
    )
    assert node.text == "é".encode() and node.any is None and not node.next
    with pytest.raises(OverflowError, match="bits"):
        node.bits = 4
    with pytest.raises(ValueError, match="do not fit"):
        node.name = "abcd"
    flexible = raw.flexible_t.from_buffer(bytearray(32))
    flexible.items = 1, 2, 3
    assert flexible.items == [1, 2, 3] and len(raw.flexible_t().items) == 0


def test_set_equality_and_repr(raw):
    a, b = raw.padded_t(1, 2.5), raw.padded_t()
    assert a != b and b.set(a) is b and a == b and a != (1, 2.5)
    ctypes.memset(ctypes.addressof(b) + 1, 0xFF, 7)
    assert a == b and repr(b) == f"{raw.padded_t.__name__}(c=1, d=2.5)"
    with pytest.raises(TypeError):
        b.set(TensorMap())
    assert "text=0x8," in repr(raw.node_t(text=8))  # no pointer is followed


def test_views_over_a_buffer():
    buffer = aligned_buffer(256)
    view, alive = TensorMap.from_buffer(buffer, 128), weakref.ref(buffer)
    view.opaque[0] = 9
    assert buffer[128] == 9 and TensorMap.array_from_buffer(buffer)[1] == view
    for offset, message in ((8, "aligned"), (256, "needs 128 bytes"), (-128, "outside")):
        with pytest.raises(ValueError, match=message):
            TensorMap.from_buffer(buffer, offset)
    with pytest.raises(TypeError, match="writable"):
        TensorMap.from_buffer(bytes(128))
    del buffer
    assert alive() is not None


def test_views_at_an_address():
    maps = TensorMap.array(2)
    TensorMap.array_at(ctypes.addressof(maps), 2)[1].opaque[0] = 4
    assert TensorMap.from_address(ctypes.addressof(maps) + 128).opaque[0] == 4
    assert TensorMap.from_address_or_none(0) is None
    for address in (0, None, ctypes.addressof(maps) + 8):
        with pytest.raises(ValueError):
            TensorMap.from_address(address)


def test_arrays_of_records(raw):
    array = raw.padded_t.array(4)
    array[1] = 1, 1.5
    array[2:][0].d = 2.5
    view = np.asarray(array)
    view["d"][3] = 3.5
    assert [each.d for each in array] == view["d"].tolist() == [0, 1.5, 2.5, 3.5]
    assert view.ctypes.data == ctypes.addressof(array) and len(array[::2]) == 2
    assert np.asarray(TensorMap.array(3))["opaque"].shape == (3, 16)
    with pytest.raises(IndexError):
        array[4]


def test_a_part_keeps_its_owner_alive(raw):
    array = raw.node_t.array(2)
    part, alive = array[1].grid[1], weakref.ref(array)
    del array
    gc.collect()
    part[2] = 5
    assert alive() is not None and part == [0, 0, 5]


def test_a_pointer_field_keeps_its_target_alive(raw):
    target, node, other = np.ones(4), raw.node_t(), raw.node_t()
    node.any, node.next, node.call = target, raw.node_t(tag=3), lambda x: x + 1
    alive = weakref.ref(target)
    other.set(node)
    del target, node
    gc.collect()
    assert (
        other.any == alive().ctypes.data
        and other.next.contents.tag == 3
        and raw.call(other, 4) == 5
    )
    other.any = None
    assert alive() is None


def test_freed_records_raise():
    array = TensorMap.calloc(2)
    element, field, view = array[0], array[1].opaque, np.asarray(array)
    with pytest.raises(ValueError, match="did not come from malloc"):
        element.free()
    array.free()
    array.free()
    view["opaque"][:] = 1  # harmless: the bytes last as long as a view does
    for touch in (
        lambda: array[0],
        lambda: element.opaque,
        lambda: field[0],
        lambda: TensorMap().set(element),
    ):
        with pytest.raises(ValueError, match="freed"):
            touch()
    with pytest.raises(ValueError, match="freed"):
        with cublaslt.MatmulAlgo.calloc() as algo:
            pass
        cublaslt.matmul_algo_config_get_attribute(algo, cublaslt.MatmulAlgoConfigAttributes.ID)
    assert repr(element) == "<freed TensorMap>"


def test_the_heap_is_outside_the_collector():
    address = ctypes.addressof(TensorMap.malloc().set(TensorMap([6])))
    gc.collect()
    with TensorMap.from_address(address) as found:
        assert found.opaque[0] == 6


def test_stack_frames_nest_and_belong_to_a_thread():
    errors = []

    def elsewhere():
        with pytest.raises(ValueError, match="not inside") as caught:
            stack.calloc(TensorMap)
        errors.append(caught.value)

    with cubind.MemoryStack() as stack:
        outer = stack.calloc(TensorMap)
        with stack:
            inner = stack.calloc(TensorMap)
        thread = threading.Thread(target=elsewhere)
        thread.start()
        thread.join()
        assert outer.opaque[0] == 0 and errors
        with pytest.raises(ValueError, match="frame has ended"):
            inner.opaque[0] = 1


def test_a_field_wins_over_a_method():
    params = cubind.calloc(driver.GraphNodeParams)
    params.free.dptr = 256
    assert cubind.set(cubind.array(driver.GraphNodeParams, 1)[0], params).free.dptr == 256
    cubind.free(params)
    assert "freed" in repr(params)


def test_records_behind_pointers_keep_and_check_like_any_other(raw):
    target, head = np.ones(1), raw.node_t(next=raw.node_t())
    alive = weakref.ref(target)
    head.next[0].next = raw.node_t(tag=7)
    head.next.contents.next[0] = raw.node_t(tag=8, any=target)
    head.next = head.next
    del target
    gc.collect()
    assert alive() is not None and head.next[0].next.contents.tag == 8
    with pytest.raises(ValueError, match="does not fit"):
        head.next[1]
    with raw.node_t.calloc() as doomed:
        head.next = doomed
    with pytest.raises(ValueError, match="freed"):
        head.next[0]
    assert alive() is None


@pytest.mark.parametrize("how", ["from_address", "from_buffer", "from_buffer_copy", "reassigned"])
def test_other_views_and_copies_keep_targets_alive(raw, how):
    target, node, memory = np.ones(1), raw.node_t(), raw.node_t.array(1)
    alive = weakref.ref(target)
    if how == "from_address":
        raw.node_t.from_address(ctypes.addressof(node)).any = target
    elif how == "from_buffer":
        raw.node_t.from_buffer(np.asarray(memory)).any = target
    elif how == "from_buffer_copy":
        node = raw.node_t.from_buffer_copy(raw.node_t(any=target))
    else:
        node.any = target
        node.text = node.any
        node.any = None
    del target
    gc.collect()
    assert alive() is not None


def test_known_sizes_and_types_are_checked(raw):
    with raw.padded_t.calloc(4) as heap:
        inside = raw.padded_t.from_address(ctypes.addressof(heap[2]))
    with pytest.raises(ValueError, match="freed"):
        inside.c = 1
    with pytest.raises(ValueError, match="does not fit"):
        raw.padded_t.array_at(raw.padded_t(), 2)
    for wrong in (raw.big_t.array(9), bytearray(8), ctypes.pointer(ctypes.c_int())):
        with pytest.raises(TypeError, match="target must be"):
            raw.node_t(next=wrong)
    assert len(raw.flexible_t.array(2)[0].items) == 0


def test_arrays_can_be_pickled():
    maps = TensorMap.array(2)
    maps[1].opaque[0] = 3
    copied, numbers = pickle.loads(pickle.dumps((maps, maps[1].opaque)))
    assert copied == maps and copied.index(maps[1]) == 1 and numbers == maps[1].opaque


def test_wide_text_in_an_array(tmp_path):
    header = "#include <uchar.h>\n#include <wchar.h>\n"
    header += "typedef struct { wchar_t name[4]; char16_t small[3]; int numbers[4]; } label;"
    label = bind(tmp_path, header).Label("é😀", "😀")
    assert (label.name.value, str(label.small), list(label.name)) == (
        "é😀",
        "😀",
        [233, 0x1F600, 0, 0],
    )
    with pytest.raises(ValueError, match="5 units do not fit"):
        label.name = "four"
    with pytest.raises(TypeError):
        label.numbers = "ab"


def test_enums_with_a_mode(tmp_path):
    header = """
        typedef enum gear { REVERSE = -1, NEUTRAL, FIRST } gear16 __attribute__((mode(HI)));
        typedef struct {
            gear16 history[3]; enum gear now __attribute__((mode(byte))); unsigned char guard;
        } gearbox;
        void fill(gearbox *g);
    """
    source = "void fill(gearbox *g) { *g = (gearbox){{FIRST, REVERSE, NEUTRAL}, REVERSE, 7}; }"
    raw = bind(tmp_path, header, source).raw
    raw.fill(box := raw.gearbox())
    assert (list(box.history), box.now) == ([1, -1, 0], -1)
    box.now = raw.FIRST
    assert box.guard == 7


def test_a_union_takes_one_position():
    from cubind import runtime

    made = runtime.KernelNodeParamsV2(4096, (2, 1, 1), (32, 1, 1))
    assert (made.func, made.gridDim.x, made.blockDim.x) == (4096, 2, 32)
    with pytest.raises(TypeError, match="has 2 fields, but got 3"):
        runtime.MemLocation(1, 0, (0, 1))


def test_a_buffer_sets_the_count_beside_its_pointer():
    from cubind import nvml

    assert nvml.GetCPERV1(buffer=bytearray(10)).bufferSize == 10
    with pytest.raises(ValueError, match="bufferSize is more than the 10 items"):
        nvml.GetCPERV1(buffer=bytearray(10), bufferSize=11)
