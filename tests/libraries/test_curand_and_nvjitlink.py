"""cuRAND's generator on the host, and nvJitLink, which need no GPU."""

import numpy as np
import pytest

import cubind
from cubind import curand, nvjitlink, nvrtc


def drawn(name="generate_uniform", dtype="f4", *given, seed=1):
    with curand.Generator.on_host() as generator:
        generator.set_pseudo_random_generator_seed(seed)
        generator.set_ordering(curand.Ordering.PSEUDO_DEFAULT)
        getattr(generator, name)(out := np.zeros(10_000, dtype), *given)
    return out


@pytest.mark.parametrize(
    "name, dtype, given, mean, deviation",
    [
        ("generate", "u4", (), 2**31, 2**32 / 12**0.5),
        ("generate_uniform", "f4", (), 0.5, 12**-0.5),
        ("generate_uniform_double", "f8", (), 0.5, 12**-0.5),
        ("generate_normal", "f4", (None, 3, 2), 3, 2),
        ("generate_normal_double", "f8", (None, 3), 3, 1),
        ("generate_log_normal", "f4", (None, 0, 0.1), 1.005, 0.1),
        ("generate_poisson", "u4", (None, 4), 4, 2),
        ("generate_poisson_method", "u4", (None, 4, curand.Method.DEVICE_API), 4, 2),
    ],
)
def test_distributions(name, dtype, given, mean, deviation):
    found = drawn(name, dtype, *given)
    assert (found.mean(), found.std()) == pytest.approx((mean, deviation), rel=0.05)


def test_seeds_and_checks():
    assert np.array_equal(drawn(), drawn()) and not np.array_equal(drawn(), drawn(seed=2))
    with pytest.raises(ValueError, match="float64 elements"):
        drawn("generate_uniform", "f8")
    with pytest.raises(ValueError, match="40004"):
        drawn("generate_uniform", "f4", 10_001)
    with pytest.raises(ValueError, match="method must not be THIRD"):
        drawn("generate_poisson_method", "u4", None, 4, curand.Method.THIRD)


def test_a_function_that_the_library_never_had():
    is_older = curand.get_version() < curand.VERSION
    wording = "a later version may have it" if is_older else "declares it, but version 10.* lacks"
    with pytest.raises(cubind.LibraryError, match=wording):
        curand.raw.curandGenerateBinomial(None, None, 0, 1, 0.5)


def test_quasi_random_numbers():
    generator = curand.Generator.on_host(curand.RngType.QUASI_SOBOL32)
    generator.set_quasi_random_generator_dimensions(2)
    generator.generate_uniform(out := np.zeros((2, 8), "f4"))
    assert np.allclose(np.sort(out), np.arange(8) / 8, atol=1e-6)
    with pytest.raises(curand.Error, match="LENGTH_NOT_MULTIPLE"):
        generator.generate_uniform(out[0, :3])


@pytest.mark.parametrize("bits", [32, 64])
def test_the_tables_of_sobol(bits):
    which = curand.DirectionVectorSet[f"DIRECTION_VECTORS_{bits}_JOEKUO6"]
    vectors = getattr(curand, f"get_direction_vectors{bits}")(which)
    assert list(vectors[:bits]) == [1 << bit for bit in reversed(range(bits))]
    assert len(getattr(curand, f"get_scramble_constants{bits}")()) == 20_000


def piece(source):
    (program := nvrtc.Program(source)).compile(["-dlto", "-rdc=true", "-arch=sm_90"])
    return program.get_ltoir()


KERNEL = '__device__ int f(); extern "C" __global__ void k(int *x) { *x = f(); }'


def test_linking(tmp_path):
    (path := tmp_path / "é f.ltoir").write_bytes(piece("__device__ int f() { return 4321; }"))
    with nvjitlink.Handle(["-lto", "-ptx", "-arch=sm_90"]) as linker:
        linker.add_data(nvjitlink.InputType.LTOIR, piece(KERNEL))
        linker.add_file(nvjitlink.InputType.LTOIR, path)
        linker.complete()
        assert "4321" in (ptx := linker.get_linked_ptx())
    with nvjitlink.Handle(["-arch=sm_90"]) as linker:
        linker.add_data(nvjitlink.InputType.PTX, ptx, "k.ptx")
        linker.complete()
        assert linker.get_linked_cubin().startswith(b"\x7fELF") and linker.get_error_log() == ""


def test_a_failed_link_raises_with_the_log():
    linker = nvjitlink.Handle(["-lto", "-arch=sm_90"])
    linker.add_data(nvjitlink.InputType.LTOIR, piece(KERNEL))
    with pytest.raises(nvjitlink.Error, match="_Z1fv"):
        linker.complete()
    with pytest.raises(nvjitlink.Error, match="UNRECOGNIZED_OPTION"):
        nvjitlink.Handle(["-arch=sm_90", "-nonsense"])
