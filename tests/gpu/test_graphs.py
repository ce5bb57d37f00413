"""CUDA graphs, through the driver and the runtime alike."""

import gc
import time

import pytest

from cubind import driver, runtime

from .support import ADD, once, read, require_gpu, zeroed

np = require_gpu()


class Nodes:
    """What the two APIs spell differently."""

    def __init__(self, api, cubin, context):
        self.is_driver = api is driver
        self.add = api.Library(cubin).get_kernel("add").declare(*ADD)
        self.context = (context,) if self.is_driver else ()

    def adding(self, total, n):
        if self.is_driver:
            function = self.add.get_function()
            arguments = function.pack_arguments((total, n))
            return driver.KernelNodeParams(function, 1, 1, 1, 1, 1, 1, kernelParams=arguments)
        arguments = self.add.pack_arguments((total, n))
        return runtime.KernelNodeParams(self.add, (1, 1, 1), (1, 1, 1), kernelParams=arguments)

    def copying(self, target, source):
        if not self.is_driver:
            ends = {"srcPtr": (source, 4, 4, 1), "dstPtr": (target, 4, 4, 1)}
            return runtime.Memcpy3DParms(extent=(4, 1, 1), kind=runtime.MemcpyKind.DEFAULT, **ends)
        kinds = dict.fromkeys(("srcMemoryType", "dstMemoryType"), driver.MemoryType.DEVICE)
        return driver.Memcpy3D(
            srcDevice=source, dstDevice=target, WidthInBytes=4, Height=1, Depth=1, **kinds
        )


@pytest.fixture
def nodes(api, cubin, context):
    return Nodes(api, cubin, context)


def filling(target, value):
    return {"dst": target, "value": value, "elementSize": 4, "width": 1, "height": 1}


def run(executable):
    gc.collect()
    executable.launch()
    driver.ctx_synchronize()


def test_capture_and_replay(api, module, cell):
    stream, calls = api.Stream(), []
    stream.begin_capture()
    once(module.get_function("add").declare(*ADD), cell, 2, stream=stream)
    stream.launch_host_func(calls.append, "ran")
    status, _, captured, last, _ = stream.get_capture_info()
    graph = stream.end_capture()
    assert status == api.StreamCaptureStatus.ACTIVE and captured == graph and len(last) == 1
    sources, targets, _ = graph.get_edges()
    assert sources == graph.get_root_nodes() and targets == last and len(graph.get_nodes()) == 2
    assert sources[0].get_dependent_nodes()[0] == targets and sources[0].get_dependencies() == (
        [],
        [],
    )
    executable = graph.instantiate()
    del graph, captured, sources, targets, last
    gc.collect()
    for _ in range(3):
        executable.launch(stream)
    stream.synchronize()
    assert read(cell) == [6] and calls == ["ran"] * 3


def test_a_graph_keeps_what_its_nodes_point_at(cubin, context):
    add, total, graph, calls = (
        driver.Module(cubin).get_function("add").declare(*ADD),
        driver.mem_alloc(4),
        driver.Graph(),
        [],
    )
    fill = graph.add_memset_node(
        (), {"dst": total, "value": 7, "elementSize": 4, "width": 1, "height": 1}, context
    )
    params = driver.KernelNodeParams(
        add, 1, 1, 1, 1, 1, 1, kernelParams=add.pack_arguments((total, 3))
    )
    node = graph.add_kernel_node([fill], params)
    graph.add_host_node([node], {"fn": lambda data: calls.append(data)})
    node.kernel_set_attribute(driver.LaunchAttributeID.COOPERATIVE, 0)
    assert node.get_type() == driver.GraphNodeType.KERNEL and fill.memset_get_params().value == 7
    spare = graph.add_empty_node()
    spare.destroy()
    executable, address = driver.GraphExec(graph.clone()), int(total)
    assert spare.closed and len(graph.get_nodes()) == 3
    del add, total, graph, params, node, fill
    gc.collect()
    executable.launch()
    driver.ctx_synchronize()
    result = np.zeros(1, np.int32)
    driver.memcpy_dtoh(result, address)
    assert result[0] == 10 and calls == [None]


def test_a_moved_child_graph_belongs_to_its_parent():
    parent, child = driver.Graph(), driver.Graph()
    child.add_empty_node()
    params = driver.GraphNodeParams(driver.GraphNodeType.GRAPH)
    params.graph = child, driver.GraphChildGraphNodeOwnership.MOVE
    parent.add_node((), None, params)
    assert len(child.get_nodes()) == 1 and "borrowed" in repr(child)
    parent.close()
    assert child.closed


def test_kernel_nodes(api, nodes, cell):
    graph, priority = api.Graph(), api.LaunchAttributeID.PRIORITY
    first = graph.add_kernel_node((), nodes.adding(cell, 1))
    second = graph.add_kernel_node([first], nodes.adding(cell, 2))
    second.kernel_set_params(nodes.adding(cell, 20))
    first.kernel_set_attribute(priority, -1)
    # The sweep leaves this set, and the driver faults on a cooperative node that is disabled.
    first.kernel_set_attribute(api.LaunchAttributeID.COOPERATIVE, 0)
    second.kernel_copy_attributes(first)
    assert second.kernel_get_attribute(priority) == -1
    # The runtime reads back only kernels that were compiled into the program.
    assert driver.graph_kernel_node_get_params(second).gridDimX == 1
    executable = graph.instantiate_with_flags(0)
    executable.upload()
    run(executable)
    executable.kernel_node_set_params(second, nodes.adding(cell, 300))
    executable.node_set_enabled(first, False)
    run(executable)
    assert read(cell) == [321] and executable.node_get_enabled(first) is False


def test_fills_and_copies(api, nodes):
    graph, (a, b, c, d) = api.Graph(), (zeroed(4) for _ in range(4))
    fill = graph.add_memset_node((), filling(a, 1), *nodes.context)
    copy = graph.add_memcpy_node([fill], nodes.copying(b, a), *nodes.context)
    fill.memset_set_params(filling(a, 2))
    copy.memcpy_set_params(nodes.copying(c, a))
    found = copy.memcpy_get_params()
    assert (found.dstDevice if api is driver else found.dstPtr.ptr) == int(c)
    assert fill.memset_get_params().value == 2
    executable = graph.instantiate()
    run(executable)
    executable.memset_node_set_params(fill, filling(a, 3), *nodes.context)
    executable.memcpy_node_set_params(copy, nodes.copying(d, a), *nodes.context)
    run(executable)
    assert [read(each) for each in (b, c, d)] == [[0], [2], [3]]


def test_linear_copies_keep_their_host_arrays():
    graph, target = runtime.Graph(), zeroed(8)
    node = graph.add_memcpy_node_1d((), target, np.int32([1, 2]))
    run(graph.instantiate())
    assert read(target) == [1, 2]
    node.memcpy_set_params_1d(target, np.int32([3, 4]))
    executable = graph.instantiate()
    run(executable)
    assert read(target) == [3, 4]
    executable.memcpy_node_set_params_1d(node, target, np.int32([5, 6]))
    litter = [np.int32([9, 9]) for _ in range(100)]
    run(executable)
    assert read(target) == [5, 6] and litter


def test_host_nodes(api):
    graph, calls = api.Graph(), []
    node = graph.add_host_node((), {"fn": lambda data: calls.append("first")})
    earlier = graph.instantiate()
    node.host_set_params({"fn": lambda data: calls.append("second"), "userData": 8})
    later = graph.instantiate()
    assert node.host_get_params().userData == 8
    run(earlier)
    run(later)
    later.host_node_set_params(node, {"fn": lambda data: calls.append("third")})
    run(later)
    assert calls == ["first", "second", "third"]


def test_child_graphs(api, nodes, cell):
    def child(n):
        made = api.Graph()
        made.add_kernel_node((), nodes.adding(cell, n))
        return made

    graph = api.Graph()
    node = graph.add_child_graph_node((), child(1))
    node.child_graph_get_graph().close()  # borrowed
    assert len(node.child_graph_get_graph().get_nodes()) == 1
    executable = graph.instantiate()
    run(executable)
    executable.child_graph_node_set_params(node, child(10))
    run(executable)
    assert read(cell) == [11]


def test_event_nodes(api):
    graph, event = api.Graph(), api.Event()
    record = graph.add_event_record_node((), api.Event())
    wait = graph.add_event_wait_node([record], api.Event())
    record.event_record_set_event(event)
    wait.event_wait_set_event(event)
    assert record.event_record_get_event() == wait.event_wait_get_event() == event
    executable, other = graph.instantiate(), api.Event()
    run(executable)
    executable.event_record_node_set_event(record, other)
    executable.event_wait_node_set_event(wait, other)
    run(executable)
    assert event.elapsed_time(other) > 0


def test_allocation_nodes(api, nodes, cell):
    graph, Attribute = api.Graph(), driver.GraphMemAttribute
    if api is runtime:
        Attribute = runtime.GraphMemAttributeType
    where = {"allocType": api.MemAllocationType.PINNED, "location": (api.MemLocationType.DEVICE, 0)}
    params = api.MemAllocNodeParams(where, bytesize=4)
    allocate = graph.add_mem_alloc_node((), params)
    fill = graph.add_memset_node([allocate], filling(params.dptr, 6), *nodes.context)
    copy = graph.add_memcpy_node([fill], nodes.copying(cell, params.dptr), *nodes.context)
    free = graph.add_mem_free_node([copy], params.dptr)
    assert allocate.mem_alloc_get_params().dptr == free.mem_free_get_params() == params.dptr
    api.device_set_graph_mem_attribute(0, Attribute.USED_MEM_HIGH, 0)
    run(graph.instantiate())
    assert read(cell) == [6] and api.device_get_graph_mem_attribute(0, Attribute.USED_MEM_HIGH) > 0
    api.device_graph_mem_trim(0)
    assert api.device_get_graph_mem_attribute(0, Attribute.RESERVED_MEM_CURRENT) == 0


def test_edges_and_clones(api, tmp_path):
    graph = api.Graph()
    a, b, c = (graph.add_empty_node() for _ in range(3))
    graph.add_dependencies([a, a], [b, c])
    graph.remove_dependencies([a], [c])
    assert graph.get_edges() == ([a], [b], [api.GraphEdgeData()])
    with pytest.raises(ValueError, match="to_nodes"):
        graph.add_dependencies([a, b], [c])
    clone = graph.clone()
    assert b.find_in_clone(clone).get_dependencies()[0] == [a.find_in_clone(clone)]
    assert a.get_type() == api.GraphNodeType.EMPTY
    c.destroy()
    graph.debug_dot_print(tmp_path / "é.dot")
    assert (tmp_path / "é.dot").read_text().count("EMPTY") == 2


def test_updates(api, nodes, cell):
    def graph_of(*steps):
        made = api.Graph()
        for n in steps:
            made.add_kernel_node((), nodes.adding(cell, n))
        return made

    params = api.GraphInstantiateParams(result_out=api.GraphInstantiateResult.ERROR)
    executable = graph_of(1).instantiate_with_params(params)
    assert params.result_out == api.GraphInstantiateResult.SUCCESS and executable.get_flags() == 0
    assert executable.update(graph_of(7)).result == api.GraphExecUpdateResult.SUCCESS
    with pytest.raises(api.Error, match="TOPOLOGY_CHANGED"):
        executable.update(graph_of(1, 2))
    run(executable)
    assert read(cell) == [7]


def test_generic_and_conditional_nodes(api, nodes, cell):
    def fill(value):
        params = api.GraphNodeParams(api.GraphNodeType.MEMSET, memset=filling(cell, value))
        if api is driver:
            (params.memset.ctx,) = nodes.context
        return params

    graph = api.Graph()
    first = graph.add_node((), None, fill(1))
    first.set_params(fill(2))
    condition = graph.conditional_handle_create(*nodes.context, 1, 1)  # true at every launch
    branch = api.GraphNodeParams(api.GraphNodeType.CONDITIONAL)
    branch.conditional = condition, api.GraphConditionalNodeType.IF, 1
    if api is driver:
        (branch.conditional.ctx,) = nodes.context
    graph.add_node([first], None, branch)
    body = api.Graph.borrow(branch.conditional.phGraph_out[0])
    body.add_kernel_node((), nodes.adding(cell, 10))
    executable = graph.instantiate()
    run(executable)
    assert read(cell) == [12]
    executable.node_set_params(first, fill(3))
    run(executable)
    assert read(cell) == [13]


def test_batched_memory_operations(context, cell):
    def writing(value):
        write = {"operation": driver.StreamBatchMemOpType.WRITE_VALUE_32, "address": cell}
        operations = driver.StreamBatchMemOpParams.array(1)
        operations[0].writeValue = write | {"value": value}
        return driver.BatchMemOpNodeParams(context, 1, operations)

    graph = driver.Graph()
    node = graph.add_batch_mem_op_node((), writing(1))
    node.batch_mem_op_set_params(writing(2))
    assert node.batch_mem_op_get_params().paramArray[0].writeValue.value == 2
    executable = graph.instantiate()
    executable.batch_mem_op_node_set_params(node, writing(3))
    run(executable)
    assert read(cell) == [3]
    driver.stream_batch_mem_op(None, [writing(4).paramArray[0]])
    assert read(cell) == [4]


def test_capture_into_a_graph(api, module, cell):
    graph, stream, Mode = api.Graph(), api.Stream(), api.StreamCaptureMode
    first, second = graph.add_empty_node(), graph.add_empty_node()
    before = api.thread_exchange_stream_capture_mode(Mode.RELAXED)
    assert api.thread_exchange_stream_capture_mode(before) == Mode.RELAXED
    stream.begin_capture_to_graph(graph, [first])
    stream.update_capture_dependencies([second])
    assert stream.is_capturing() == api.StreamCaptureStatus.ACTIVE
    once(module.get_function("add").declare(*ADD), cell, 4, stream=stream)
    assert stream.end_capture() == graph  # and dropping it leaves the graph open
    assert len(graph.get_edges()[0]) == 2
    run(graph.instantiate())
    assert read(cell) == [4]


def test_user_objects(api):
    graph, destroyed = api.Graph(), []
    counted = api.user_object_create("payload", destroyed.append)
    counted.retain(1)
    graph.retain_user_object(counted, 2)
    counted.release(2)
    graph.release_user_object(counted, 1)
    gc.collect()
    assert not destroyed
    graph.close()
    deadline = time.monotonic() + 10  # the driver calls it from a thread of its own
    while not destroyed and time.monotonic() < deadline:
        time.sleep(0.01)
    assert destroyed == ["payload"]
