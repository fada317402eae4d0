"""The thread that owns a context.

A GL context is current on one thread at a time, and only that thread can give it up. So each
context gets a thread of its own, and every other thread sends it commands, which run in order.
Callers' own contexts are never touched, and Ctrl-C cannot stop a command halfway.
"""

from __future__ import annotations

import atexit
import ctypes
import functools
import os
import sys
import threading
import weakref
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, ClassVar, TypeVar

from ...errors import DeviceError, Error
from .spin import Baton

Result = TypeVar("Result")
_Reply = SimpleQueue[tuple[Any, Exception | None]]

_SECONDS_AFTER_INTERRUPT = 0.1
_FORKED = (
    "this process was forked after a device was opened, and GL drivers hang in such a child. "
    'Start it with "spawn": multiprocessing.get_context("spawn")'
)


class Worker:
    """Runs commands in order on its own thread.

    `refusal` is the reason why it accepts no more commands. A command that fails with nobody
    waiting for it sets this permanently, since any tensor may then hold wrong data.
    """

    _all: ClassVar[weakref.WeakSet[Worker]] = weakref.WeakSet()
    _started = False
    _forked = False

    def __init__(self) -> None:
        self.require_unforked()
        Worker._started = True
        Worker._all.add(self)
        self.refusal: str | None = None
        self._queue: SimpleQueue[tuple[Callable[..., Any], tuple[Any, ...], _Reply | None]]
        self._queue = SimpleQueue()
        self.is_idle, self.backlog = self._queue.empty, self._queue.qsize
        self.enqueue = self._queue.put  # as `post`, for a hot path that has seen no refusal
        self._watches: dict[object, object] = {}  # the weak references of `when_dropped`
        self.baton: Baton | None = None  # with one, the threads spin before they sleep
        self._stopping = threading.RLock()  # so that no call is queued behind the cleanup
        # A caller holds this lock while it writes to mapped memory, which the cleanup unmaps.
        self.mapped_memory = threading.RLock()
        self._is_abandoned = False  # whether a command runs whose caller has stopped waiting
        self._cleanup: Callable[[], None] | None = None
        self._thread = threading.Thread(target=self._serve, name="gles-backend", daemon=True)
        self._thread.start()
        self._ident = self._thread.ident

    @classmethod
    def require_unforked(cls) -> None:
        if cls._forked:
            raise DeviceError(_FORKED)

    def require_open(self) -> None:
        if self.refusal:
            raise DeviceError(self.refusal)

    def post(self, function: Callable[..., object], *arguments: object) -> None:
        """Queue a command."""
        if not self.refusal:
            self._queue.put((function, arguments, None))

    def when_dropped(self, owner: object, function: Callable[..., object], *given: object) -> None:
        """Queue a command when `owner` is dropped.

        No Python code runs in the dropping thread, where it would swallow a Ctrl-C. The queue takes
        the callback's argument for its `block`, which it ignores.
        """
        command = self._end_watch, (key := object(), function, given), None
        self._watches[key] = weakref.ref(owner, functools.partial(self._queue.put, command))

    def _end_watch(self, key: object, function: Callable[..., object], given: Any) -> None:
        self._watches.pop(key, None)
        function(*given)

    def call(self, function: Callable[..., Result], *arguments: object) -> Result:
        """Run a command after all earlier ones, and return its result."""
        self.require_open()  # also before the lock, which a fork may have copied while held
        if threading.get_ident() == self._ident:  # where the garbage collector runs too
            raise Error("a finalizer cannot wait for a device; it may only drop tensors")
        reply: _Reply = SimpleQueue()
        with self._stopping:
            self.require_open()
            self._queue.put((function, arguments, reply))
        try:
            if self.baton:
                self.baton.pass_to_worker()
            result, error = reply.get()
        except BaseException:  # from a signal's handler
            self._is_abandoned = True
            self.post(setattr, self, "_is_abandoned", False)
            raise
        if error is None:
            return result  # type: ignore[no-any-return]
        try:
            raise error
        finally:
            del error  # else the traceback's cycle keeps the caller's tensors alive

    def fail(self, cause: object) -> DeviceError:
        """Refuse all further commands, and return the error that says why."""
        self.refusal = (
            self.refusal or f"the device failed ({cause}); close it, and open a new Device"
        )
        return DeviceError(self.refusal)

    def stop(self, cleanup: Callable[[], None]) -> None:
        """Drop what is queued, run `cleanup` and end the thread.

        After Ctrl-C this does not wait for a command that is running: a compile may take minutes.
        Nor does it wait in a signal handler that has interrupted an upload, since the cleanup has
        to wait for that upload to end.
        """
        if self._forked:
            return
        with self._stopping:
            self.refusal, self._cleanup = "the device is closed", cleanup
            self._queue.put((cleanup, (), None))
        if threading.current_thread() is self._thread:
            return
        causes = sys.exc_info()[0], getattr(sys, "last_type", None)
        is_uploading = self.mapped_memory._is_owned()  # type: ignore[attr-defined]
        is_hurried = self._is_abandoned or is_uploading or KeyboardInterrupt in causes
        self._thread.join(_SECONDS_AFTER_INTERRUPT if is_hurried else None)
        if self._thread.is_alive():
            if threading.main_thread().is_alive():
                atexit.register(self._spare_driver_at_exit)
            else:
                self._spare_driver_at_exit()

    def _spare_driver_at_exit(self) -> None:
        """Skip C's exit handlers, which would tear the driver down while its thread runs.

        glibc calls the newest handler first, with the exit status, once Python has shut down.
        """
        libc = ctypes.CDLL(None)
        if self._thread.is_alive() and hasattr(libc, "on_exit"):
            libc.on_exit(libc._exit, None)

    def _serve(self) -> None:
        get = self._queue.get
        while True:
            function, arguments, reply = get()
            if not self.refusal:
                try:
                    result = function(*arguments)
                except Exception as error:
                    if reply:
                        reply.put((None, error))
                    else:
                        self.fail(error)
                else:
                    if reply:
                        reply.put((result, None))
            elif function is self._cleanup:
                with self.mapped_memory:
                    function()
                return
            elif reply:
                reply.put((None, DeviceError(self.refusal)))
            result = None
            del function, arguments  # an idle thread keeps nothing alive
            if reply:
                reply = None
                if self.baton:
                    self.baton.pass_to_caller(self.is_idle())

    @classmethod
    def _after_fork(cls) -> None:
        cls._forked = cls._started
        for worker in cls._all:
            worker.refusal = _FORKED


os.register_at_fork(after_in_child=Worker._after_fork)
