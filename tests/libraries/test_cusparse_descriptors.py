"""cuSPARSE's descriptors only note their arrays, so they work with no GPU."""

import gc
import weakref

import pytest

from cubind import cusparse

I32, F32 = cusparse.IndexType.INDEX_32I, cusparse.DataType.R_32F


class Array:
    def __init__(self, *shape, typestr="<f4", strides=None):
        self.address = id(self) << 4
        self.__cuda_array_interface__ = {
            "shape": shape,
            "typestr": typestr,
            "strides": strides,
            "data": (self.address, False),
            "version": 3,
        }


def ints(length):
    return Array(length, typestr="<i4")


def made(kind, first, second, values):
    types = [I32] * (1 if kind == "coo" else 2)
    return getattr(cusparse, f"create_{kind}")(3, 4, 5, first, second, values, *types, 0, F32)


@pytest.mark.parametrize("kind, length", [("csr", 4), ("csc", 5), ("coo", 5)])
def test_a_matrix_keeps_and_checks_its_arrays(kind, length):
    it = made(kind, *(arrays := [ints(length), ints(5), Array(5)]))
    addresses, alive = [each.address for each in arrays], [*map(weakref.ref, arrays)]
    arrays.clear(), gc.collect()
    for prefix in ("", "const_"):
        assert getattr(cusparse, f"{prefix}{kind}_get")(it)[:6] == (3, 4, 5, *addresses)
    assert all(each() for each in alive) and it.get_format().name == kind.upper()
    getattr(it, f"{kind}_set_pointers")(ints(length), ints(5), values := Array(5))
    assert not any(each() for each in alive) and it.get_values() == values.address
    for text, wrong in (
        ("bytes", (ints(length - 1), ints(5), Array(5))),
        ("int64 elements", (ints(length), Array(5, typestr="<i8"), Array(5))),
        ("float64 elements", (ints(length), ints(5), Array(5, typestr="<f8"))),
    ):
        with pytest.raises(ValueError, match=text):
            made(kind, *wrong)


def test_attributes():
    it = made("csr", ints(4), ints(5), Array(5))
    it.set_attribute(key := cusparse.SpMatAttribute.FILL_MODE, cusparse.FillMode.UPPER)
    assert it.get_attribute(key) is cusparse.FillMode.UPPER
    assert (it.get_index_base(), it.get_strided_batch()) == (0, 1)
    (old := cusparse.MatDescr()).set_index_base(cusparse.IndexBase.ONE)
    assert old.get_index_base() is cusparse.IndexBase.ONE
    for name, value in (
        ("type", cusparse.MatrixType.TRIANGULAR),
        ("fill_mode", cusparse.FillMode.UPPER),
        ("diag_type", cusparse.DiagType.UNIT),
    ):
        getattr(old, f"set_{name}")(value)
        assert getattr(old, f"get_{name}")() is value


@pytest.mark.parametrize("prefix", ["", "const_"])
def test_each_getter_gives_what_the_descriptor_was_made_of(prefix):
    indices, values, one = ints(4), Array(16), cusparse.IndexBase.ONE
    for kind, given, holder in (
        ("sp_vec", (9, 4, indices, values, I32, one, F32), "sp_vec"),
        ("dn_vec", (16, values, F32), "dn_vec"),
        ("dn_mat", (3, 4, 4, values, F32, cusparse.Order.ROW), "dn_mat"),
        ("blocked_ell", (4, 6, 2, 4, indices, values, I32, one, F32), "sp_mat"),
    ):
        it = getattr(cusparse, f"create_{prefix}{kind}")(*given)
        wanted = tuple(getattr(each, "address", each) for each in given)
        assert getattr(cusparse, f"{prefix}{kind}_get")(it) == wanted
        assert getattr(cusparse, f"{prefix}{holder}_get_values")(it) == values.address
    vector = cusparse.SpVecDescr(9, 4, indices, values, I32, one, F32)
    vector.set_values(other := Array(4))
    assert (vector.get_values(), vector.get_index_base()) == (other.address, one)


def test_batches_of_other_formats():
    coo = made("coo", ints(10), ints(10), Array(10))
    coo.coo_set_strided_batch(2, 5)
    bsr = cusparse.create_bsr(1, 1, 1, 2, 2, ints(2), ints(1), Array(12), I32, I32, 0, F32, 2)
    bsr.bsr_set_strided_batch(3, 0, 0, 4)
    assert (coo.get_strided_batch(), bsr.get_strided_batch()) == (2, 3)


def test_dense_descriptors_come_from_arrays():
    vector = cusparse.DnVecDescr.from_array(x := Array(6))
    assert vector.get() == (6, x.address, F32)
    vector.set_values(y := Array(6))
    assert vector.get_values() == y.address
    matrix = cusparse.DnMatDescr.from_array(a := Array(2, 3, 4, strides=(80, 4, 20)))
    assert matrix.get() == (3, 4, 5, a.address, F32, cusparse.Order.COL)
    assert matrix.get_strided_batch() == (2, 20)
    with pytest.raises(ValueError, match="48 are needed"):
        cusparse.DnMatDescr(3, 4, 3, Array(11), F32, cusparse.Order.COL)
    with pytest.raises(ValueError, match="16 are needed"):
        cusparse.SpVecDescr(9, 4, ints(3), Array(4), I32, 0, F32)
