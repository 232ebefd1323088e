"""Listens on the endpoint's port inside a sandbox, and carries its connections over the standard streams.

This file is a program: `python3 -c SOURCE PORT`. A frame is a connection's number, a length and that many
bytes. An empty frame closes the connection, and one for number 0 says that the port is open.
"""

import socket
import struct
import sys
import threading
from itertools import count

HEADER = struct.Struct("!II")
connections = {}  # type: dict[int, socket.socket]
sending = threading.Lock()


def send(number: int, data: bytes) -> None:
    with sending:
        sys.stdout.buffer.write(HEADER.pack(number, len(data)) + data)
        sys.stdout.buffer.flush()


def carry(number: int, connection: socket.socket) -> None:
    data = b"start"
    while data:
        try:
            data = connection.recv(1 << 16)
        except OSError:
            data = b""
        send(number, data)
    connections.pop(number).close()


def accept(listener: socket.socket) -> None:
    for number in count(1):
        connection = connections[number] = listener.accept()[0]
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=carry, args=(number, connection), daemon=True).start()


def main(port: int) -> None:
    listener = socket.create_server(("127.0.0.1", port))
    threading.Thread(target=accept, args=(listener,), daemon=True).start()
    send(0, b"")
    while header := sys.stdin.buffer.read(HEADER.size):
        number, length = HEADER.unpack(header)
        data = sys.stdin.buffer.read(length)
        try:
            if data:
                connections[number].sendall(data)
            else:
                connections[number].shutdown(socket.SHUT_RDWR)
        except (KeyError, OSError):  # The program has closed it.
            continue


if __name__ == "__main__":
    main(int(sys.argv[1]))
