"""A loopback server that keeps what it is sent and gives set replies, for exchanges that no warehouse is behind."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

DROP, HANG = "drop the connection", "never reply"


class Request(NamedTuple):
    line: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class CannedServer(ThreadingHTTPServer):
    def __init__(self, replies):
        """`replies` maps a part of a request line to JSON, to (status, body), to DROP, to HANG, or to a function of
        the request that returns one of these."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies = replies
        self.requests = []
        self.hanging = threading.Event()
        self.released = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def received(self, part):
        return [request for request in self.requests if part in request.line]

    def __exit__(self, *exception):
        self.released.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(request := Request(self.requestline, headers, body))
        reply = next((reply for part, reply in self.server.replies.items() if part in self.requestline), (200, ""))
        reply = reply(request) if callable(reply) else reply
        if reply == HANG:
            self.server.hanging.set()
            self.server.released.wait()
        if reply in (DROP, HANG):
            self.close_connection = True
            return
        status, text = reply if isinstance(reply, tuple) else (200, json.dumps(reply))
        content = text.encode() if isinstance(text, str) else text
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_GET = do_POST  # noqa: N815

    def log_message(self, *arguments):
        pass
