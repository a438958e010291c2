"""Just enough of the Redis protocol to stand between a client and a server."""


def to_bytes(value):
    return value if isinstance(value, bytes) else str(value).encode()


def encode(arguments):
    parts = [to_bytes(argument) for argument in arguments]
    return b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%s\r\n" % (len(p), p) for p in parts)


def read(stream):
    """One RESP2 value from a binary file, as (value, its bytes). Raises EOFError at the end."""
    line = stream.readline()
    if not line.endswith(b"\r\n"):
        raise EOFError
    kind, text = line[:1], line[1:-2]
    if kind not in (b"$", b"*"):
        return text, line
    size = int(text)
    if size < 0:
        return None, line
    if kind == b"$":
        body = stream.read(size + 2)
        if len(body) < size + 2:
            raise EOFError
        return body[:-2], line + body
    items = [read(stream) for _ in range(size)]
    return [value for value, _ in items], line + b"".join(raw for _, raw in items)
