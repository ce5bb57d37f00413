import gc
import os

import pytest

import cubind
from cubind import driver, runtime

from .support import require_gpu

np = require_gpu()
HOST = np.arange(64, dtype=np.uint32)


def is_allocated(address):
    try:
        return driver.mem_get_address_range(address)[0] == address
    except driver.Error:
        return False


def read(memory, like=HOST):
    result = np.empty_like(like)
    runtime.memcpy(result, memory)
    return result


def test_devices():
    device, properties = driver.device_get(0), runtime.get_device_properties(0)
    assert driver.device_get_count() == runtime.get_device_count() > 0
    assert driver.device_get_name(device) == str(properties.name)
    assert driver.device_get_uuid(device) == properties.uuid
    assert driver.device_total_mem(device) == properties.totalGlobalMem == runtime.mem_get_info()[1]
    assert driver.device_get_attribute(driver.DeviceAttribute.WARP_SIZE, device) == 32
    assert runtime.device_get_attribute(runtime.DeviceAttr.WARP_SIZE, 0) == 32
    assert driver.device_get_by_pci_bus_id(runtime.device_get_pci_bus_id(0)) == device
    assert runtime.device_get_by_pci_bus_id(driver.device_get_pci_bus_id(device)) == 0
    assert driver.device_primary_ctx_get_state(device)[1] is True
    assert driver.ctx_get_stream_priority_range() == runtime.device_get_stream_priority_range()
    assert driver.ctx_get_limit(driver.Limit.STACK_SIZE) == runtime.device_get_limit(
        runtime.Limit.STACK_SIZE
    )
    operations = [driver.AtomicOperation.INTEGER_ADD, driver.AtomicOperation.CAS]
    assert len(driver.device_get_host_atomic_capabilities(operations, device)) == 2
    assert driver.get_proc_address("cuInit", 13000) == runtime.get_driver_entry_point_by_version(
        "cuInit", 13000
    )


def test_errors(api):
    with pytest.raises(api.Error, match="invalid device ordinal") as caught:
        api.device_get_attribute(1, 99)
    assert caught.value.status == api.Status.ERROR_INVALID_DEVICE
    assert caught.value.function.endswith("DeviceGetAttribute") and isinstance(
        caught.value, cubind.Error
    )
    assert runtime.peek_at_last_error() == runtime.Status.SUCCESS


@pytest.mark.parametrize(
    "allocate, free", [(driver.mem_alloc, driver.mem_free), (runtime.malloc, runtime.free)]
)
def test_memory_is_freed_once(allocate, free):
    dropped = int(allocate(1 << 22))
    assert not is_allocated(dropped)
    memory = allocate(1 << 22)
    address = int(memory)
    assert is_allocated(address)
    free(memory)
    assert not is_allocated(address)
    again = allocate(1 << 22)
    memory.close()
    del memory
    assert is_allocated(int(again))


def test_copies_are_checked():
    a, b, result = driver.mem_alloc(256), driver.mem_alloc(256), np.empty_like(HOST)
    driver.memcpy_htod(a, HOST)
    driver.memcpy_dtod(b, a)
    driver.memset_d16(b, 0, 4)
    driver.memcpy(result, b)
    assert result.tolist() == [0, 0, *range(2, 64)]
    with pytest.raises(ValueError, match="dst_host has 8 bytes, but 256"):
        driver.memcpy_dtoh(result[:2], b)
    with pytest.raises(TypeError, match="read-only"):
        driver.memcpy_dtoh(bytes(256), b)
    with pytest.raises(ValueError, match="but 260"):
        driver.memset_d32(a, 1, 65)


def test_pinned_managed_and_registered_memory():
    stream, device = driver.Stream(), driver.mem_alloc(256)
    with driver.mem_host_alloc(256) as pinned:
        view = np.asarray(pinned).view(np.uint32)
        view[:] = HOST
        driver.memcpy_htod_async(device, pinned, stream=stream)
        stream.synchronize()
    assert view[5] == 5  # a view puts off the freeing
    managed = runtime.malloc_managed(256)
    runtime.memcpy_async(managed, device, stream=stream)
    stream.synchronize()
    np.testing.assert_array_equal(np.asarray(managed).view(np.uint32), HOST)
    driver.mem_advise(
        managed, None, driver.MemAdvise.SET_READ_MOSTLY, (driver.MemLocationType.DEVICE, 0)
    )
    assert driver.mem_range_get_attribute(driver.MemRangeAttribute.READ_MOSTLY, managed) == 1
    assert runtime.mem_range_get_attributes([runtime.MemRangeAttribute.READ_MOSTLY], managed) == [1]
    host = np.zeros(4096, np.uint8)
    driver.mem_host_register(host)
    assert runtime.pointer_get_attributes(host).type == runtime.MemoryType.HOST
    driver.mem_host_unregister(host)


def test_attributes_have_their_own_types(context):
    memory, Pointer = driver.mem_alloc(256), driver.PointerAttribute
    assert driver.pointer_get_attribute(Pointer.MEMORY_TYPE, memory) is driver.MemoryType.DEVICE
    driver.pointer_set_attribute(True, Pointer.SYNC_MEMOPS, memory)
    wanted = [Pointer.CONTEXT, Pointer.RANGE_SIZE, Pointer.IS_MANAGED, Pointer.SYNC_MEMOPS]
    assert driver.pointer_get_attributes(wanted, memory) == [context, 256, False, True]
    assert (
        driver.coredump_get_attribute_global(driver.CoredumpSettings.ENABLE_ON_EXCEPTION) is False
    )
    assert isinstance(driver.coredump_get_attribute_global(driver.CoredumpSettings.FILE), str)
    for api in (driver, runtime):
        stream, policy = api.Stream(), api.LaunchAttributeID.SYNCHRONIZATION_POLICY
        stream.set_attribute(policy, api.SynchronizationPolicy.YIELD)
        assert stream.get_attribute(policy) is api.SynchronizationPolicy.YIELD
        assert stream.get_attribute(api.LaunchAttributeID.ACCESS_POLICY_WINDOW).num_bytes == 0


@pytest.mark.parametrize(
    "api, Pool, Attribute, allocate, free",
    [
        (
            driver,
            driver.MemoryPool,
            driver.MemPoolAttribute,
            driver.mem_alloc_from_pool_async,
            driver.mem_free_async,
        ),
        (
            runtime,
            runtime.MemPool,
            runtime.MemPoolAttr,
            runtime.malloc_from_pool_async,
            runtime.free_async,
        ),
    ],
)
def test_pools(api, Pool, Attribute, allocate, free):
    pool = Pool(
        {"allocType": api.MemAllocationType.PINNED, "location": (api.MemLocationType.DEVICE, 0)}
    )
    pool.set_attribute(Attribute.RELEASE_THRESHOLD, 1 << 40)
    memory = allocate(1024, pool)
    assert pool.get_attribute(Attribute.RELEASE_THRESHOLD) == 1 << 40
    assert pool.get_attribute(Attribute.USED_MEM_CURRENT) == 1024
    free(memory)
    driver.ctx_synchronize()
    assert memory.closed and pool.get_attribute(Attribute.USED_MEM_CURRENT) == 0
    api.device_get_default_mem_pool(0).close()
    assert api.device_get_mem_pool(0).get_attribute(Attribute.REUSE_ALLOW_OPPORTUNISTIC) == 1


def test_virtual_memory():
    here, descriptor = (
        driver.MemLocationType.DEVICE,
        0,
    ), driver.MemAllocationHandleType.POSIX_FILE_DESCRIPTOR
    properties = driver.MemAllocationProp(driver.MemAllocationType.PINNED, descriptor, here)
    size = driver.mem_get_allocation_granularity(
        properties, driver.MemAllocationGranularityFlags.MINIMUM
    )
    address = driver.mem_address_reserve(size)
    with driver.mem_create(size, properties) as physical:
        driver.mem_map(address, size, 0, physical)
        os.close(physical.export_to_shareable_handle(descriptor))
    driver.mem_set_access(address, size, [(here, driver.MemAccessFlags.READWRITE)])
    driver.memcpy_htod(address, HOST)
    np.testing.assert_array_equal(read(address), HOST)
    driver.mem_unmap(address, size)
    driver.mem_address_free(address, size)


def test_pitched_memory_arrays_and_textures():
    memory, pitch = driver.mem_alloc_pitch(32, 8, 4)
    Type, array = driver.MemoryType, driver.Array((8, 8, driver.ArrayFormat.UNSIGNED_INT32, 1))
    runtime.memcpy_2d(memory, pitch, HOST, 32, 32, 8)
    driver.memcpy_2d(
        driver.Memcpy2D(
            srcMemoryType=Type.DEVICE,
            srcDevice=memory,
            srcPitch=pitch,
            dstMemoryType=Type.ARRAY,
            dstArray=array,
            WidthInBytes=32,
            Height=8,
        )
    )
    result = np.empty_like(HOST)
    driver.memcpy_2d(
        driver.Memcpy2D(
            srcMemoryType=Type.ARRAY,
            srcArray=array,
            dstMemoryType=Type.HOST,
            dstHost=result,
            dstPitch=32,
            WidthInBytes=32,
            Height=8,
        )
    )
    np.testing.assert_array_equal(result, HOST)
    resource = driver.ResourceDesc(driver.ResourceType.ARRAY)
    resource.res.array.hArray = array
    texture, address = driver.TexObject(resource, {}), int(array)
    del array, resource
    gc.collect()
    assert texture.get_resource_desc().res.array.hArray == address
    assert driver.Array.borrow(address).get_descriptor().Width == 8
    channels = runtime.create_channel_desc(32, 0, 0, 0, runtime.ChannelFormatKind.FLOAT)
    assert runtime.Array(channels, 8, 4).get_info()[:2] == (channels, runtime.Extent(8, 4, 0))


def test_batched_copies():
    targets, stream = [driver.mem_alloc(256) for _ in range(2)], driver.Stream()
    order = {"srcAccessOrder": driver.MemcpySrcAccessOrder.DURING_API_CALL}
    driver.memcpy_batch_async(targets, [HOST, HOST + 1], [256, 256], [order], [0], stream)
    stream.synchronize()
    np.testing.assert_array_equal(read(targets[1]), read(targets[0]) + 1)


def test_events(api):
    start, end, stream = api.Event(), api.Event(), api.stream_create_with_priority(1, -1)
    start.record()
    stream.wait_event(start)
    end.record(stream)
    end.synchronize()
    assert start.elapsed_time(end) >= 0 and (stream.get_flags(), stream.get_priority()) == (1, -1)


def test_a_context_closes_what_is_in_it(context):
    with driver.Context(None, 0, 0) as own:
        memory, stream = driver.mem_alloc(256), driver.Stream()
        assert driver.ctx_get_current() == own == stream.get_ctx() != context
        driver.ctx_get_current().close()
        assert own.get_api_version() > 0
    assert memory.closed and stream.closed and driver.ctx_get_current() == context


def test_green_contexts():
    whole = driver.device_get_dev_resource(0, driver.DevResourceType.SM)
    groups, _ = driver.dev_sm_resource_split_by_count(whole, 0, 16)
    green = driver.GreenCtx(
        driver.dev_resource_generate_desc(groups[:1]), 0, driver.GreenCtxCreateFlags.DEFAULT_STREAM
    )
    assert len(groups) > 1 and green.get_dev_resource(driver.DevResourceType.SM).sm.smCount >= 16
    assert green.stream_create(driver.StreamFlags.NON_BLOCKING, 0).get_green_ctx() == green


def test_the_log_reaches_a_callback():
    messages = []
    registration = driver.logs_register_callback(
        lambda data, level, text, size: messages.append(text)
    )
    position = driver.logs_current()
    with pytest.raises(driver.Error):
        driver.device_get(99)
    registration.unregister()
    assert messages and messages[0].strip() in driver.logs_dump_to_memory(position)[1]
