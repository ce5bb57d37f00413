"""NVML, which these tests only ask. They must never call a function that changes a device."""

import inspect
import os

import pytest

import cubind
from cubind import driver, nvml

from .support import require_gpu

require_gpu()
NOT_HERE = "NOT_SUPPORTED NO_PERMISSION NOT_FOUND INVALID_ARGUMENT FUNCTION_NOT_FOUND".split()


@pytest.fixture
def gpu():
    nvml.init()
    yield nvml.Device.from_pci_bus_id(driver.device_get_pci_bus_id(0))
    nvml.shutdown()


def test_it_agrees_with_the_driver(gpu):
    assert gpu.get_name() == driver.device_get_name(0)
    assert gpu.get_cuda_compute_capability() == driver.device_compute_capability(0)
    assert nvml.system_get_cuda_driver_version() == driver.driver_get_version()
    assert nvml.Device.from_uuid(gpu.get_uuid()) == nvml.Device.from_index(gpu.get_index()) == gpu
    memory = gpu.get_memory_info_v2()
    assert memory.total == gpu.get_memory_info().total >= driver.device_total_mem(0)
    gpu.get_temperature_v(heat := nvml.TemperatureV1(sensorType=nvml.TemperatureSensors.GPU))
    assert 0 < heat.temperature < 120
    assert gpu.get_max_clock_info(nvml.ClockType.MEM) in gpu.get_supported_memory_clocks()
    assert nvml.system_get_process_name(os.getpid())
    fields = nvml.FieldValue.array(2)
    fields[0].fieldId, fields[1].fieldId = nvml.FI_DEV_POWER_MAX_LIMIT, nvml.FI_DEV_POWER_MIN_LIMIT
    gpu.get_field_values(None, fields)
    assert [each.value.uiVal for each in fields][::-1] == [
        *gpu.get_power_management_limit_constraints()
    ]


def test_each_question_is_answered_or_declined(gpu):
    """With zero for each number and enum, and with each record as it is made."""
    answered, odd = 0, {}
    for name in dir(nvml):
        if not name.startswith(("device_get_", "system_get_")) or "conf_compute_gpu" in name:
            continue
        function, given = getattr(nvml, name), []
        for each in inspect.signature(function).parameters.values():
            cls = getattr(nvml, each.annotation.split()[0].removeprefix("nvml."), None)
            if each.default is each.empty:
                is_record = cls and issubclass(cls, cubind.Record)
                given.append(gpu if cls is nvml.Device else cls() if is_record else 0)
        try:
            function(*given)
            answered += 1
        except (TypeError, cubind.LibraryError):  # it takes text or a buffer, or is too new
            pass
        except nvml.Error as error:
            if error.status.name.removeprefix("ERROR_") not in NOT_HERE:
                odd[name] = error.status.name
    # nvml.h gives this answer for a card that has not flushed its black box yet.
    assert odd.pop("device_get_last_bbx_flush_time", None) in (None, "ERROR_NOT_READY")
    assert answered > 90 and set(odd.values()) <= {"ERROR_INSUFFICIENT_SIZE"}, odd
