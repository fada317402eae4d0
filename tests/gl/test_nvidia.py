"""Other drivers import nothing, but keep and drop spare buffers by the same code."""

import queue
from types import SimpleNamespace

import pytest

import gles_backend as gb
from gles_backend.gl.memory import nvidia

SIZE = 16 << 20


@pytest.fixture
def memory(monkeypatch):
    """(create, delete, the context's buffers, the commands that the timer has posted)."""
    driver, posted = gb.default_device()._driver, queue.SimpleQueue()
    monkeypatch.setattr(driver.context, "keys_shaders_by_size", False)  # which pads buffers
    own = nvidia.ImportedMemory(driver.context, posted.put)
    yield (
        lambda size: driver.call(own.create_buffer, size),
        lambda buffer: driver.call(own.delete_buffer, buffer),
        driver.context._buffers,
        posted,
    )
    driver.call(own._drop_while, lambda _: True)


def test_a_deleted_buffer_serves_once_more_and_then_expires(memory, monkeypatch):
    monkeypatch.setattr(nvidia, "_SPARE_SECONDS", 0.05)
    monkeypatch.setattr(nvidia, "time", clock := SimpleNamespace(monotonic=lambda: 0))
    create, delete, buffers, posted = memory
    delete(first := create(SIZE))
    assert create(SIZE) is first
    second = create(SIZE)
    assert second is not first
    delete(first)
    clock.monotonic = lambda: 1
    while first in buffers:
        gb.default_device()._driver.call(posted.get(timeout=30))
    assert second in buffers
    delete(second)


def test_spares_of_other_sizes_do_not_pile_up(memory, monkeypatch):
    monkeypatch.setattr(nvidia, "_SPARE_BYTES", 2 * SIZE)
    create, delete, buffers, _ = memory
    made = []
    for extra in range(4):
        made.append(create(SIZE + 256 * extra))
        delete(made[-1])
    delete(small := create(256))
    assert [buffer in buffers for buffer in (*made, small)] == [False, False, False, True, False]
