"""NVTX under a tool that prints what it is told, and the records of NVML and NCCL."""

import ctypes
import os
import pickle

import cubind
from cubind import nccl, nvml, nvtx

from ..support import INCLUDES, compile_library, python

TOOL = r"""
#define NVTX_NO_IMPL
#include <stdio.h>
#include <nvtx3/nvToolsExt.h>
typedef const nvtxEventAttributes_t *Event;
static int push_in(void *domain, Event e) {
    printf("push %ld %s %x %u %g\n", (long)domain, e->message.ascii, e->color, e->category,
           e->payloadType == NVTX_PAYLOAD_TYPE_DOUBLE ? e->payload.dValue : e->payload.llValue);
    return e->version == NVTX_VERSION && e->size == sizeof *e ? 0 : puts("wrong version");
}
static int pop_in(void *domain) { return printf("pop %ld\n", (long)domain); }
static int push(Event e) { return push_in(0, e); }
static int pop(void) { return pop_in(0); }
static void mark(const char *text) { printf("mark %s\n", text); }
static void mark_wide(const wchar_t *text) { printf("wide %x\n", text[1]); }
static void *create(const char *name) { printf("create %s\n", name); return (void *)7; }
static const char *keep(void *domain, const char *text) { (void)domain, (void)text; return "kept"; }
static void destroy(void *domain) { printf("destroy %ld\n", (long)domain); }
#define SET(id, function) *table[NVTX_CBID_##id] = (NvtxFunctionPointer)function
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get) {
    const NvtxExportTableCallbacks *callbacks = get(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table;
    unsigned size;
    callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size);
    SET(CORE_RangePushEx, push), SET(CORE_RangePop, pop);
    SET(CORE_MarkA, mark), SET(CORE_MarkW, mark_wide);
    callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size);
    SET(CORE2_DomainRangePushEx, push_in), SET(CORE2_DomainRangePop, pop_in);
    SET(CORE2_DomainCreateA, create), SET(CORE2_DomainDestroy, destroy);
    SET(CORE2_DomainRegisterStringA, keep);
    return 1;
}
"""
PROGRAM = """
import contextlib
from cubind import nvtx
@nvtx.Range("outer é", color=0xFF00FF00, payload=-3)
def step(domain):
    with nvtx.Range("inner", category=2, payload=0.5, domain=domain):
        nvtx.mark("here"), nvtx.mark_w("a\\U0001F600")
        raise KeyError
with contextlib.suppress(KeyError), nvtx.Domain("mine") as domain:
    with nvtx.Range(domain.register_string("long"), domain=domain):
        pass
    step(domain)
"""


def test_what_a_tool_sees(tmp_path):
    tool = compile_library(TOOL, tmp_path / "tool.so", "-I", INCLUDES[1])
    done = python(PROGRAM, env=os.environ | {"NVTX_INJECTION64_PATH": str(tool)})
    assert done.stdout.splitlines() == [
        "create mine",
        "push 7 kept 0 0 0",
        "pop 7",
        "push 0 outer é ff00ff00 0 -3",
        "push 7 inner 0 2 0.5",
        "mark here",
        "wide 1f600",
        "pop 7",
        "pop 0",
        "destroy 7",
    ], done.stderr


def test_the_same_calls_work_with_no_tool():
    done = python(PROGRAM)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    with nvtx.Domain("mine") as domain, nvtx.Resource(domain, nvtx.ResourceAttributes()) as it:
        assert not it.closed and domain.register_string("text") is not None


def test_nvml_fills_in_versions():
    found = [getattr(nvml, name) for name in nvml.__all__]
    records = [each for each in found if isinstance(each, type) and issubclass(each, cubind.Record)]
    versioned = [each for each in records if hasattr(each, "version")]
    # In those two the driver tells its own version.
    unset = {each.__name__ for each in versioned if not each().version}
    assert unset == {"VgpuMetadata", "VgpuPgpuMetadata"} and len(versioned) > 50
    assert nvml.MemoryV2().version == 2 << 24 | ctypes.sizeof(nvml.MemoryV2)


def test_nccl_records():
    sent = nccl.UniqueId.from_buffer_copy(bytes(range(128)))  # with a NUL, as real ones have
    assert bytes(pickle.loads(pickle.dumps(sent))) == bytes(range(128))
    config = nccl.Config(blocking=0)
    assert (config.size, config.version) == (ctypes.sizeof(config), nccl.VERSION_CODE)
    assert (config.blocking, config.maxCTAs) == (0, -(2**31))
