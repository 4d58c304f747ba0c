"""A TCP relay, which cuts one member off from etcd and leaves the others be."""

import contextlib
import socket
import threading

from etcd import LOOPBACK


class Relay:
    """Carries connections from `url` to a node. Like a network, it delivers late what it held."""

    def __init__(self, node, address=LOOPBACK):
        self.target = (node.address, node.port)
        self.listener = socket.create_server((address, 0))
        self.url = f"{node.cluster.scheme}://{address}:{self.listener.getsockname()[1]}"
        self.requests_pass, self.answers_pass = threading.Event(), threading.Event()
        # Called with each piece of a request before it is passed on.
        self.on_request = lambda piece: None
        self.heal()
        threading.Thread(target=self.accept, daemon=True).start()

    def cut(self):
        self.requests_pass.clear()
        self.answers_pass.clear()

    def hold_answers(self):
        """etcd carries out each request, but the member does not hear so."""
        self.answers_pass.clear()

    def heal(self):
        self.requests_pass.set()
        self.answers_pass.set()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self.serve, args=(client,), daemon=True).start()

    def serve(self, client):
        with client, contextlib.suppress(OSError), socket.create_connection(self.target) as server:
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers = threading.Thread(
                target=carry, args=(server, client, self.answers_pass, len), daemon=True
            )
            answers.start()
            carry(client, server, self.requests_pass, lambda piece: self.on_request(piece))
            answers.join()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.heal()


def carry(source, sink, passes, look):
    with contextlib.suppress(OSError):
        while piece := source.recv(1 << 16):
            look(piece)
            passes.wait()
            sink.sendall(piece)
    passes.wait()
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
