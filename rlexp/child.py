"""Runs a function in another Python process, and talks to it.

`multiprocessing` would import the user's script again, and could not send what a notebook defines.
"""

import operator
import pickle
import select
import subprocess
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle

from rlexp.errors import TrainingError

CLOSE_SECONDS = 2
_SERVE = "import sys; sys.path[:] = sys.argv[2:]; from rlexp.child import serve; serve(int(sys.argv[1]))"
Handler = Callable[[Any], Any]


class ChildError(RuntimeError):
    """The child's code raised. The message ends with its traceback."""


class Child:
    """The child calls `start()` for a handler, and answers each message with what the handler returns.

    It ends when the parent closes it or dies, and calls the handler's `close` if there is one.
    """

    def __init__(self, name: str, start: Callable[[], Handler]) -> None:
        self.name = name
        recipe = cloudpickle.dumps(start)
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _SERVE, str(theirs.fileno()), *map(str, sys.path)],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                process_group=0,  # Ctrl-C is for the parent, which ends its iteration first
            )
        # The pipe's own `poll` sets one up on every call, which an env step would feel.
        self._watch = select.poll()
        self._watch.register(self._pipe, select.POLLIN)
        self.send(recipe)

    def send(self, message: Any) -> None:
        """Does not wait for the answer, but blocks while the child is too busy to read a large message."""
        try:
            _send(self._pipe, message)
        except ConnectionError:
            self.receive()  # raises the reason

    def answered(self, seconds: float = 0) -> bool:
        return bool(self._watch.poll(1000 * seconds))

    def receive(self) -> Any:
        try:
            # A process that the child started can hold the pipe open after the child has died.
            while not self.answered(1):
                if self._process.poll() is not None:
                    raise EOFError
            failure, answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            code = self._process.wait()
            cause = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
            raise TrainingError(f"The process for {self.name} {cause}.") from None
        if failure:
            raise ChildError(f"In the process for {self.name}:\n{failure}")
        return answer

    def terminate(self) -> None:
        self._process.terminate()

    def close(self, patience: float = CLOSE_SECONDS) -> None:
        self._pipe.close()
        try:
            self._process.wait(patience)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def _send(pipe: Connection, message: Any) -> None:
    pipe.send_bytes(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))


def calling() -> Handler:
    """The start of a child whose messages are functions for it to call."""
    return operator.call


def serve(descriptor: int) -> None:
    pipe, handler = Connection(descriptor), None
    try:
        recipe = pipe.recv()
        while True:
            message = pipe.recv_bytes()
            try:
                handler = handler or pickle.loads(recipe)()
                reply: tuple[str | None, Any] = None, handler(pickle.loads(message))
            except Exception:
                reply = traceback.format_exc(), None
            _send(pipe, reply)
    except (EOFError, ConnectionError):
        if close := getattr(handler, "close", None):
            close()
