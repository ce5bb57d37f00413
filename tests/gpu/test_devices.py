"""Settings and queries of devices, contexts, streams and kernels."""

import subprocess
import sys

import pytest

from cubind import driver, runtime

from .support import compile_cubin, read, require_gpu, zeroed

np = require_gpu()
OTHER_PROCESS = """
import sys
from cubind import driver, {0} as api
driver.init()
driver.device_primary_ctx_retain(0).set_current()
handles = bytearray(sys.stdin.buffer.read())
event = api.ipc_open_event_handle(api.IpcEventHandle.from_buffer(handles, 64))
event.synchronize()
with api.ipc_open_mem_handle(api.IpcMemHandle.from_buffer(handles)) as memory:
    driver.memset_d32(memory, 9, 1)
    driver.ctx_synchronize()
"""


def test_a_context_has_its_own_settings(context):
    with driver.Context(None, driver.CtxFlags.SCHED_YIELD, 0) as own:
        driver.ctx_set_limit(driver.Limit.STACK_SIZE, 2048)
        driver.ctx_set_cache_config(driver.FuncCache.L1)
        assert runtime.device_get_limit(runtime.Limit.STACK_SIZE) == 2048
        assert driver.ctx_get_cache_config() == runtime.device_get_cache_config() == 2
        runtime.device_set_limit(runtime.Limit.STACK_SIZE, 4096)
        runtime.device_set_cache_config(runtime.FuncCache.SHARED)
        assert driver.ctx_get_limit(driver.Limit.STACK_SIZE) == 4096
        assert driver.ctx_get_cache_config() == driver.FuncCache.SHARED
        assert driver.ctx_get_flags() & 7 == runtime.get_device_flags() & 7 == 2
        driver.ctx_set_flags(driver.CtxFlags.SCHED_SPIN)
        assert driver.ctx_get_flags() & 7 == 1 and own.get_id() != context.get_id()
        context.push_current()
        assert driver.ctx_get_id(None) == context.get_id() and driver.ctx_pop_current() == context
        assert driver.ctx_get_device() == driver.ctx_get_device_v2(own) == runtime.get_device() == 0
        event = driver.Event()
        own.record_event(event)
        own.wait_event(event)
        driver.ctx_synchronize_v2(own)
        assert event.query() is True


def test_the_apis_agree(api):
    assert api.driver_get_version() >= runtime.runtime_get_version() // 1000 * 1000 == 13000
    assert api.get_error_string(api.Status.ERROR_INVALID_DEVICE) == "invalid device ordinal"
    assert api.device_can_access_peer(0, 0) is False
    assert runtime.choose_device(runtime.get_device_properties(0)) == 0
    assert driver.mem_get_info()[1] == runtime.mem_get_info()[1]
    assert driver.device_get_properties(0).SIMDWidth == 32
    channels = 32, 0, 0, 0, runtime.ChannelFormatKind.FLOAT
    widest = driver.device_get_texture_1d_linear_max_width(driver.ArrayFormat.FLOAT, 1, 0)
    assert runtime.device_get_texture_1d_linear_max_width(channels, 0) == widest > 0


def test_streams(api, context):
    first, second, policy = api.Stream(), api.Stream(), api.LaunchAttributeID.SYNCHRONIZATION_POLICY
    first.set_attribute(policy, api.SynchronizationPolicy.SPIN)
    second.copy_attributes(first)
    assert second.get_attribute(policy) is api.SynchronizationPolicy.SPIN
    assert first.get_id() == driver.stream_get_id(first) != second.get_id()
    assert first.get_device() == 0 and driver.stream_get_ctx_v2(first) == (context, None)
    event = api.Event()
    event.record_with_flags(first)
    first.synchronize()
    assert event.query() is True and first.query() is True


@pytest.mark.parametrize("bits", [32, 64])
def test_streams_wait_for_values(bits):
    memory, waiting, writing = zeroed(8), driver.Stream(), driver.Stream()
    value = (1 << bits) - 3
    getattr(writing, f"write_value{bits}")(memory, value)
    getattr(waiting, f"wait_value{bits}")(memory, value, driver.StreamWaitValueFlags.EQ)
    waiting.synchronize()
    assert read(memory, "u8") == [value]
    with pytest.raises(ValueError, match="addr has 2 bytes"):
        getattr(writing, f"write_value{bits}")(zeroed(2), 1)


def test_pinned_memory(api):
    allocate = driver.mem_host_alloc if api is driver else runtime.host_alloc
    prefix, portable = "mem_" * (api is driver), 1
    # A small allocation shares a block with earlier ones, and the driver reports the block's flags.
    with allocate(4 << 20, portable) as pinned:
        assert getattr(api, f"{prefix}host_get_flags")(pinned) & portable
        assert getattr(api, f"{prefix}host_get_device_pointer")(pinned) == int(pinned)
    host = np.zeros(4096, np.uint8)
    getattr(api, f"{prefix}host_register")(host)
    assert runtime.pointer_get_attributes(host).type == runtime.MemoryType.HOST
    getattr(api, f"{prefix}host_unregister")(host)
    assert runtime.pointer_get_attributes(host).type == runtime.MemoryType.UNREGISTERED


def test_pools_by_location(api):
    here, pinned = (api.MemLocationType.DEVICE, 0), api.MemAllocationType.PINNED
    default = api.mem_get_default_mem_pool(here, pinned)
    with api.mem_pool_create({"allocType": pinned, "location": here}) as pool:
        pool.set_access([(here, 3)])
        api.device_set_mem_pool(0, pool)
        assert api.mem_get_mem_pool(here, pinned) == pool != default and pool.get_access(here) == 3
        (driver.mem_alloc_async if api is driver else runtime.malloc_async)(64).close()
        api.mem_set_mem_pool(here, pinned, default)
        driver.ctx_synchronize()
        assert pool.get_attribute(6) > 0  # RESERVED_MEM_HIGH
        pool.trim_to(0)
        assert pool.get_attribute(5) == 0  # RESERVED_MEM_CURRENT


def test_another_process_shares_memory(api):
    memory, Flags = zeroed(4), driver.EventFlags
    event = driver.Event(Flags.INTERPROCESS | Flags.DISABLE_TIMING)
    event.record()
    handles = bytes(api.ipc_get_mem_handle(memory)) + bytes(api.ipc_get_event_handle(event))
    code = OTHER_PROCESS.format(api.__name__.rpartition(".")[2])
    subprocess.run([sys.executable, "-c", code], input=handles, check=True)
    assert read(memory) == [9]


def test_a_handle_for_the_middle_of_an_allocation_is_refused(api):
    memory = zeroed(4096)
    assert bytes(api.ipc_get_mem_handle(memory.view("uint8", 100)))
    for inner in (memory.view("uint8", offset=512), int(memory) + 4):
        with pytest.raises(ValueError, match="must start its allocation"):
            api.ipc_get_mem_handle(inner)


def test_kernels_describe_themselves(api, cubin, tmp_path):
    (tmp_path / "k.cubin").write_bytes(cubin)
    library = api.Library.from_file(tmp_path / "k.cubin")
    kernel = library.get_kernel("mix")
    assert {each.get_name() for each in library.enumerate_kernels()} == {"mix", "add", "wait_for"}
    assert kernel.get_param_info(2) == (16, 16) and read(library.get_global("counter")[0]) == [5]
    if api is driver:
        most = driver.FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES
        driver.kernel_set_attribute(most, 60_000, kernel, 0)
        kernel.set_cache_config(driver.FuncCache.SHARED, 0)
        assert driver.kernel_get_attribute(most, kernel, 0) == 60_000
        config = driver.LaunchConfig(64, 1, 1, 32, 1, 1)
    else:
        most = runtime.FuncAttribute.MAX_DYNAMIC_SHARED_MEMORY_SIZE
        runtime.kernel_set_attribute_for_device(kernel, most, 50_000, 0)
        kernel.set_attribute(most, 60_000)
        kernel.set_cache_config(runtime.FuncCache.SHARED)
        assert kernel.get_attributes().maxDynamicSharedSizeBytes == 60_000
        config = runtime.LaunchConfig((64, 1, 1), (32, 1, 1))
    blocks = api.occupancy_max_active_blocks_per_multiprocessor(kernel, 128, 60_000)
    assert api.occupancy_max_active_blocks_per_multiprocessor_with_flags(kernel, 128, 0) > blocks
    assert api.occupancy_available_dynamic_smem_per_block(kernel, 1, 128) >= 60_000
    if driver.device_get_attribute(driver.DeviceAttribute.CLUSTER_LAUNCH, 0):
        size = api.occupancy_max_potential_cluster_size(kernel, config)
        cluster = api.LaunchAttribute(api.LaunchAttributeID.CLUSTER_DIMENSION)
        (cluster.value if api is driver else cluster.val).clusterDim = size, 1, 1
        config.attrs, config.numAttrs = cluster, 1
        assert size > 1 and api.occupancy_max_active_clusters(kernel, config) > 1


def test_managed_variables(api):
    library = api.Library(compile_cubin("__managed__ int shared[2] = {3, 4};"))
    memory, nbytes = library.get_managed("shared")
    assert nbytes == 8 and np.asarray(memory).view(np.int32).tolist() == [3, 4]


def test_the_runtime_logs_too(tmp_path):
    messages, position = [], runtime.logs_current()
    with runtime.logs_register_callback(lambda data, level, text, size: messages.append(text)):
        with pytest.raises(driver.Error):
            driver.device_get(99)
    assert messages[0].strip() in runtime.logs_dump_to_memory(position)[1]
    for api in (driver, runtime):
        api.logs_dump_to_file(position, tmp_path / api.__name__)
        assert messages[0].strip() in (tmp_path / api.__name__).read_text()


def test_tensor_maps():
    if driver.device_compute_capability(0) < (9, 0):
        pytest.skip("needs Hopper")
    first, second = zeroed(4096), zeroed(4096)

    def encoded(memory):
        shape = (16, 4, 4, 1), (64, 256, 1024), (0, 0), (0, 0), 16, 4, (1, 1, 1, 1)
        return driver.tensor_map_encode_im2col(driver.TensorMapDataType.FLOAT32, memory, *shape)

    def tiled(memory):
        shape = (32, 32), (128,), (8, 8), (1, 1)
        return driver.tensor_map_encode_tiled(driver.TensorMapDataType.FLOAT32, memory, *shape)

    for encode in (encoded, tiled):
        moved = encode(first)
        assert moved != encode(second)
        driver.tensor_map_replace_address(moved, second)
        assert moved == encode(second)
