"""A network namespace for one pod, because several of KAI's programs listen on the same fixed ports."""

import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from .isolation import enter_new_network
from .tunnel import pipe

T = TypeVar("T")


class PodNetwork:
    """Its only way out is to the API server, which it sees at the usual loopback port."""

    def __init__(self, api_port: int) -> None:
        # A namespace belongs to a thread, and so do the sockets and processes that the thread makes.
        self._thread = ThreadPoolExecutor(1)
        self.inside(enter_new_network)
        self._listener = self.inside(lambda: socket.create_server(("127.0.0.1", api_port)))
        threading.Thread(target=self._accept, args=(api_port,), daemon=True).start()

    def inside(self, action: Callable[[], T]) -> T:
        return self._thread.submit(action).result()

    def dial(self, port: int) -> socket.socket:
        return self.inside(lambda: socket.create_connection(("127.0.0.1", port)))

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._thread.shutdown()

    def _accept(self, api_port: int) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=_relay, args=(self._listener.accept()[0], api_port), daemon=True).start()


def _relay(client: socket.socket, port: int) -> None:
    with suppress(OSError), client, socket.create_connection(("127.0.0.1", port)) as server:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        replies = threading.Thread(target=pipe, args=(server, client), daemon=True)
        replies.start()
        pipe(client, server)
        replies.join()
