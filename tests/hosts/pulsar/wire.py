"""A bare connection, for frames that the Java clients never send, or not at a chosen moment."""

import socket
import struct

from jvm import PATIENCE

# In PulsarApi.proto each command's field has the number of its type.
CONNECT, CONNECTED, PRODUCER, SUCCESS, ERROR, CLOSE_PRODUCER = 2, 3, 5, 13, 14, 15
PRODUCER_SUCCESS, PING, PONG, NEW_TXN, NEW_TXN_RESPONSE = 17, 18, 19, 50, 51
SERVICE_NOT_READY, NOT_ALLOWED = 6, 22


def varint(number):
    low, rest = number & 127, number >> 7
    return bytes([low | 128]) + varint(rest) if rest else bytes([low])


def encode(fields):
    """From {field number: an integer, a text or such a dict}, in that order."""
    encoded = b""
    for number, value in fields.items():
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            data = value.encode() if isinstance(value, str) else encode(value)
            encoded += varint(number << 3 | 2) + varint(len(data)) + data
    return encoded


def decode(data):
    stream, fields = iter(data), {}

    def number(first):
        return first if first < 128 else first & 127 | number(next(stream)) << 7

    for first in stream:
        tag, value = number(first), number(next(stream))
        fields[tag >> 3] = bytes(next(stream) for _ in range(value)) if tag & 7 else value
    return fields


class Wire:
    """For a `with` block. Its role is "anonymous"."""

    def __init__(self, broker):
        self.socket = socket.create_connection(("127.0.0.1", broker.port), PATIENCE)
        self.input = self.socket.makefile("rb")
        self.send(CONNECT, {1: "wire", 4: 21})
        assert self.receive()[0] == CONNECTED

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.input.close()
        self.socket.close()

    def send_bytes(self, command, times=1):
        self.socket.sendall((struct.pack(">II", len(command) + 4, len(command)) + command) * times)

    def send(self, kind, fields):
        self.send_bytes(encode({1: kind, kind: fields}))

    def receive(self):
        """The next command's type and fields, or None once the broker has hung up."""
        if not (sizes := self.input.read(8)):
            return None
        command = decode(self.input.read(struct.unpack(">II", sizes)[0] - 4))
        kind = command[1]
        if kind != PING:
            return kind, decode(command[kind])
        self.send(PONG, {})
        return self.receive()

    def ask_producer(self, topic, number, more=None):
        """`number` is both the producer's id and the request's."""
        self.send(PRODUCER, {1: topic, 2: number, 3: number, **(more or {})})

    def expect_nothing_yet(self):
        """The broker has then also read all that was sent."""
        self.send(PING, {})
        assert self.receive() == (PONG, {})
