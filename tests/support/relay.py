"""A replication link whose stream can be held up, while the replica's acknowledgements go on."""

import contextlib
import select
import socket
import threading

from .ports import free_port


@contextlib.contextmanager
def held_back(replica, primary):
    """Makes the replica follow. Yields a function after which it hears nothing more."""
    held, ended = threading.Event(), threading.Event()

    def relay(listener):
        near = listener.accept()[0]
        with near, socket.create_connection((primary.host, primary.port)) as far:
            while not ended.is_set():
                for source in select.select([near, far], [], [], 0.1)[0]:
                    if not (data := source.recv(65536)):
                        return
                    if source is near or not held.is_set():
                        (far if source is near else near).sendall(data)

    with socket.create_server((primary.host, free_port())) as listener:
        thread = threading.Thread(target=relay, args=[listener], daemon=True)
        thread.start()
        replica.call("REPLICAOF", *listener.getsockname())
        try:
            replica.catch_up_with(primary)
            yield held.set
        finally:
            ended.set()
