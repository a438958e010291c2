"""A program on a pseudo-terminal, as a person would run it."""

import contextlib
import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
import threading

from .waiting import DEADLINE_S, wait_until


class Terminal:
    """The program is killed on leaving `with`, if it is still running."""

    def __init__(self, argv, environment, directory, columns=100):
        self._ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
        # As its controlling terminal, this one turns Ctrl-C into a signal.
        self._process = subprocess.Popen(
            ["setsid", "--ctty", *argv],
            env=environment | {"TERM": "xterm"},
            cwd=directory,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
        )
        os.close(theirs)
        self._received = b""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        # The end of a terminal's output is an error, EIO.
        with contextlib.suppress(OSError):
            while chunk := os.read(self._ours, 4096):
                self._received += chunk

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self.wait()
        os.close(self._ours)

    @property
    def output(self):
        """Everything so far, with its escape sequences."""
        return self._received.decode(errors="replace")

    @property
    def screen(self):
        """The text that is left once lines have been erased, without colour."""
        lines = [line.rsplit("\r\x1b[K", 1)[-1] for line in self.output.split("\r\n")]
        return re.sub(r"\x1b\[[\d;]*m", "", "\n".join(lines))

    def type(self, text):
        os.write(self._ours, text.encode())

    def wait_for(self, pattern):
        wait_until(lambda: re.search(pattern, self.output), lambda: f"{pattern}:\n{self.output}")

    def wait(self):
        """Returns the exit status."""
        status = self._process.wait(DEADLINE_S)
        self._reader.join(DEADLINE_S)
        return status
