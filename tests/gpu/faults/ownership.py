"""One object depends on another."""

import gc

import numpy as np

from cubind import driver, runtime

from ..support import compile_cubin, once
from .harness import SOURCE, first_int, is_allocated, start


def case_capture_into_a_graph_that_is_not_ours():
    late, stream, cell = start(), driver.Stream(), driver.mem_alloc(4)
    parent = driver.Graph()
    node = parent.add_child_graph_node([], driver.Graph())
    stream.begin_capture_to_graph(driver.graph_child_graph_node_get_graph(node))
    late(cell, 5, 0, stream)
    stream.end_capture().close()
    parent.instantiate().launch()
    assert first_int(cell) == 5


def case_graph_updates_release_earlier_buffers():
    start()

    def build():
        graph, memory = runtime.Graph(), driver.mem_alloc(4 << 20)
        graph.add_memset_node((), dict(dst=memory, value=1, elementSize=4, width=1, height=1))
        return graph, int(memory)

    executable, addresses = build()[0].instantiate(), set()
    for _ in range(50):
        graph, address = build()
        addresses.add(address), executable.update(graph), graph.close()
    gc.collect(), driver.ctx_synchronize()
    assert sum(map(is_allocated, addresses)) <= 2


def case_a_captured_graph_holds_its_module():
    start()
    stream, cell = driver.Stream(1), driver.mem_alloc(4)
    with driver.Module(compile_cubin(SOURCE)) as module:
        stream.begin_capture()
        once(module.get_function("late"), cell, np.int32(9), np.int64(0), stream=stream)
        executable = stream.end_capture().instantiate()
    del module
    gc.collect(), driver.ctx_synchronize()
    executable.launch()
    assert first_int(cell) == 9


def case_a_device_holds_its_pool():
    start()
    wanted = driver.MemPoolProps(driver.MemAllocationType.PINNED)
    wanted.location.type = driver.MemLocationType.DEVICE
    driver.device_set_mem_pool(0, pool := driver.MemoryPool(wanted))
    address = int(pool)
    del pool
    gc.collect()
    assert int(driver.device_get_mem_pool(0)) == address


def case_link_states_end_with_their_context():
    driver.init()
    with driver.Context(None, 0, 0):
        link = driver.LinkState()
    assert link.closed


def case_memory_made_under_a_green_context():
    start()
    primary = driver.ctx_get_current()
    whole = driver.device_get_dev_resource(0, driver.DevResourceType.SM)
    with driver.GreenCtx(driver.dev_resource_generate_desc([whole]), 0) as green:
        driver.ctx_from_green_ctx(green).set_current()
        memory = driver.mem_alloc(4 << 20)
        primary.set_current()
    address = int(memory)
    memory.close()
    assert not is_allocated(address)
