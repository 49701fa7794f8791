"""A loopback port in front of a real broker, which a test can open, shut and freeze."""

import contextlib
import socket
import struct
import threading

from deploy.local.processes import free_port


class Forwarder:
    """Shut at first. It writes its own port into the broker's metadata, so clients cannot go around it."""

    def __init__(self, broker):
        host, port = broker.split(",")[0].rsplit(":", 1)
        self._broker, self._port = (host, int(port)), free_port()
        self.address = f"127.0.0.1:{self._port}"
        self.answers = True
        """While false, requests reach the broker and its answers are lost."""
        self._sockets = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.shut()

    def open(self):
        listener = socket.create_server(("127.0.0.1", self._port))
        self._sockets.append(listener)
        self._spawn(self._accept, listener)

    def shut(self):
        while self._sockets:
            with self._sockets.pop(0) as each, contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _spawn(self, work, *args):
        def run():
            with contextlib.suppress(OSError):
                work(*args)

        threading.Thread(target=run, daemon=True).start()

    def _accept(self, listener):
        while True:
            client, broker = listener.accept()[0], socket.create_connection(self._broker)
            self._sockets += [client, broker]
            self._spawn(self._requests, client, broker)
            self._spawn(self._answers, broker, client)

    def _requests(self, client, broker):
        while data := client.recv(1 << 16):
            broker.sendall(data)

    def _answers(self, broker, client):
        host, port = self._broker
        theirs, ours = (host.encode() + struct.pack(">i", number) for number in (port, self._port))
        with broker.makefile("rb") as stream:
            while size := stream.read(4):
                answer = stream.read(int.from_bytes(size))
                if self.answers:
                    client.sendall(size + answer.replace(theirs, ours))
