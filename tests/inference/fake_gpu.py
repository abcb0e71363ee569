"""TensorRT and pycuda on the CPU. `check_tensorrt.py` compares these fakes with the real bindings."""

import threading
from enum import IntEnum
from types import SimpleNamespace

import numpy as np

from assistive.inference.runtimes import OnnxRuntime

memory, calls = {}, []
__version__ = "10.16.1"


def record_call(name):
    calls.append((name, threading.get_ident()))


class NetworkDefinitionCreationFlag(IntEnum):
    STRONGLY_TYPED = 1


class Logger:
    ERROR = 1

    def __init__(self, min_severity):
        pass


class Builder:
    def __init__(self, logger):
        pass

    def create_network(self, flags):
        assert flags == 2
        return SimpleNamespace()

    def create_builder_config(self):
        return object()

    def build_serialized_network(self, network, config):
        record_call("build")
        return memoryview(network.model)


class OnnxParser:
    def __init__(self, network, logger):
        self._network = network

    def parse(self, model):
        self._network.model = model
        return True

    def get_error(self, index):
        return "no error"


class Runtime:
    def __init__(self, logger):
        pass

    def deserialize_cuda_engine(self, serialized_engine):
        return ICudaEngine(serialized_engine) if len(serialized_engine) > 100 else None


class ICudaEngine:
    num_io_tensors = 3

    def __init__(self, *model):
        self._session = OnnxRuntime(*model).session
        self._shapes = {
            tensor.name: tensor.shape
            for tensor in (*self._session.get_inputs(), *self._session.get_outputs())
        }

    def get_tensor_name(self, index):
        return list(self._shapes)[index]

    def get_tensor_shape(self, name):
        return self._shapes[name]

    def create_execution_context(self):
        return IExecutionContext(self._session)


class IExecutionContext:
    def __init__(self, *session):
        (self._session,), self._addresses = session, {}

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory

    def execute_async_v3(self, stream_handle):
        record_call("execute")
        inputs = {tensor.name: memory[self._addresses[tensor.name]] for tensor in self._session.get_inputs()}
        memory[self._addresses["tokens"]] = self._session.run(None, inputs)[0]
        return True


class _Allocation(int):
    def free(self):
        record_call("free")
        del memory[self]


def _allocate(size):
    memory[address := _Allocation(len(memory) + 1)] = None
    return address


_context = SimpleNamespace(pop=lambda: record_call("pop"), detach=lambda: record_call("detach"))
cuda = SimpleNamespace(
    init=lambda: None,
    Device=lambda _: SimpleNamespace(
        name=lambda: "Orin",
        compute_capability=lambda: (8, 7),
        make_context=lambda: record_call("context") or _context,
    ),
    Stream=lambda: SimpleNamespace(handle=7, synchronize=lambda: None),
    pagelocked_empty=np.empty,
    mem_alloc=_allocate,
    memcpy_htod_async=lambda device, host, stream: memory.update({device: host.copy()}),
    memcpy_dtoh_async=lambda host, device, stream: np.copyto(host, memory[device]),
)
