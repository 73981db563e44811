"""An HTTP proxy on a loopback port, which tunnels to other loopback ports only."""

import base64
import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Proxy(ThreadingHTTPServer):
    def __init__(self, login):
        """`login` is the `user:password` that it asks for."""
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.authorization = f"Basic {base64.b64encode(login.encode()).decode()}"
        self.tunnels = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Tunnel(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        is_allowed = self.headers.get("Proxy-Authorization") == self.server.authorization
        self.send_response(200 if is_allowed else 407)
        self.end_headers()
        if is_allowed:
            self.server.tunnels += 1
            with suppress(OSError), socket.create_connection(("127.0.0.1", int(self.path.split(":")[-1]))) as far:
                self._relay({self.connection: far, far: self.connection})

    def _relay(self, other_end):
        while True:
            (source, *_), _, _ = select.select(list(other_end), [], [])
            if not (data := source.recv(1 << 16)):
                return
            other_end[source].sendall(data)

    def log_message(self, *arguments):
        pass
