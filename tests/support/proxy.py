"""A TCP proxy that makes the network misbehave, and runs hooks at exact points of a dialogue."""

import contextlib
import socket
import threading
import time

from . import resp
from .ports import free_port
from .waiting import DEADLINE_S, wait_until


def command(*names, containing=b""):
    """Matches commands with one of the names (any, if none) and the text in some argument."""
    wanted = {name.upper().encode() for name in names}
    text = resp.to_bytes(containing)
    return lambda words: (
        (not wanted or words[0].upper() in wanted) and any(text in word for word in words)
    )


class Hook:
    def __init__(self, when, matches, action, skip, times):
        self.when, self.action = when, action
        self._matches, self._skip, self._times = matches, skip, times
        self._seen = 0
        self.fired = 0  # counted once the action has run

    def claims(self, words):
        if not self._matches(words):
            return False
        self._seen += 1
        return self._skip < self._seen and (
            self._times is None or self._seen <= self._skip + self._times
        )

    def wait(self, count=1):
        wait_until(lambda: self.fired >= count, "a proxy hook to fire")


class Proxy:
    """Forwards plain RESP to a loopback port. Listens on entering `with`.

    A hook takes `matches(words)`, as made by command(). It passes over the first `skip` matches,
    then fires `times` times, or always if that is None. Its connection waits while it runs.
    """

    host = "127.0.0.1"

    def __init__(self, server_port):
        self.server_port = server_port
        self.port = free_port()
        self.address = f"{self.host}:{self.port}"
        self.url = f"redis://{self.address}"
        self.delay_s = 0  # added to each burst of replies
        self.refusing = False  # closes new connections at once
        self.commands = []  # all that clients sent, as lists of bytes
        self.connections = []
        self._hooks = []
        self._errors = []
        self._stall_new = False
        self._lock = threading.Lock()

    def __enter__(self):
        self._listener = socket.create_server((self.host, self.port))
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        self.cut()
        if self._errors:
            raise self._errors[0]

    def before(self, matches, action, skip=0, times=1):
        """Calls action() when all earlier commands have run, before the server sees this one."""
        return self._add(Hook("before", matches, action, skip, times))

    def after(self, matches, action=lambda: None, skip=0, times=1):
        """Calls action() when the server has run the command, before the client sees its reply."""
        return self._add(Hook("after", matches, action, skip, times))

    def answer(self, matches, reply, skip=0, times=None):
        """Answers with raw bytes, such as b"-ERR no\\r\\n". The server never sees the command."""
        return self._add(Hook("answer", matches, lambda: reply, skip, times))

    def _add(self, hook):
        self._hooks.append(hook)
        return hook

    def stall(self, new_connections=True):
        """Passes nothing until resume(). Without new_connections, that is a half-open link."""
        self._stall_new = new_connections
        for connection in list(self.connections):
            connection.flowing.clear()

    def resume(self):
        self._stall_new = False
        for connection in list(self.connections):
            connection.flowing.set()

    def cut(self):
        """Closes every connection."""
        for connection in list(self.connections):
            connection.close()

    def _accept(self):
        while True:
            try:
                client, _ = self._listener.accept()
            except OSError:
                return
            try:
                if self.refusing:
                    raise ConnectionRefusedError
                server = socket.create_connection((self.host, self.server_port))
            except OSError:
                client.close()
                continue
            connection = _Connection(self, client, server)
            self.connections.append(connection)
            connection.start(stalled=self._stall_new)

    def hooks_for(self, words):
        with self._lock:
            self.commands.append(words)
            return [hook for hook in self._hooks if hook.claims(words)]

    def run(self, hook):
        try:
            return hook.action()
        except Exception as error:
            self._errors.append(error)
            return None
        finally:
            hook.fired += 1


class _Connection:
    def __init__(self, proxy, client, server):
        self.flowing = threading.Event()
        self.subscribed = False
        self.closed = False
        self._proxy, self._client, self._server = proxy, client, server
        self._progress = threading.Condition()
        self._sent = self._answered = self._burst_starts = 0
        self._reply_hooks = {}  # by the number of the command

    def start(self, stalled):
        if not stalled:
            self.flowing.set()
        for source, pump in ((self._client, self._pass_command), (self._server, self._pass_reply)):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._pump, args=(source, pump), daemon=True).start()

    def close(self):
        with self._progress:
            self.closed = True
            self._progress.notify_all()
        for end in (self._client, self._server):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        self.flowing.set()

    def _pump(self, source, forward):
        with source, source.makefile("rb") as stream:
            with contextlib.suppress(OSError, EOFError):
                while True:
                    value, raw = resp.read(stream)
                    self.flowing.wait()
                    forward(value, raw)
            self.flowing.wait()
            self.close()

    def _wait_for_replies(self):
        with self._progress:
            self._progress.wait_for(lambda: self._answered >= self._sent or self.closed, DEADLINE_S)

    def _pass_command(self, words, raw):
        self.subscribed |= words[0].upper().endswith(b"SUBSCRIBE")
        hooks = self._proxy.hooks_for(words)
        for hook in hooks:
            if hook.when == "before":
                self._wait_for_replies()
                self._proxy.run(hook)
                self.flowing.wait()
            elif hook.when == "answer":
                raw = resp.encode(["PING"])  # holds the reply's place in the order
        later = [hook for hook in hooks if hook.when != "before"]
        with self._progress:
            if self._answered >= self._sent:
                self._answered = self._sent  # published messages answer nothing
                self._burst_starts = self._sent + 1
            self._sent += 1
            self._reply_hooks[self._sent] = later
        self._server.sendall(raw)
        if later:
            self._wait_for_replies()

    def _pass_reply(self, _, raw):
        with self._progress:
            number = self._answered + 1
            hooks = self._reply_hooks.pop(number, [])
            starts_burst = number == self._burst_starts
        if starts_burst:
            time.sleep(self._proxy.delay_s)
        for hook in hooks:
            result = self._proxy.run(hook)
            if hook.when == "answer":
                raw = result
        self.flowing.wait()
        with self._progress:
            self._answered = number
            self._progress.notify_all()
        self._client.sendall(raw)
