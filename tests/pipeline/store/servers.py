"""Object stores on loopback, and a line to one that can be broken."""

import socket
import socketserver
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

LOOPBACK = "127.0.0.1"


def free_port():
    with socket.create_server((LOOPBACK, 0)) as server:
        return server.getsockname()[1]


@contextmanager
def serving(command, port, **options):
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        while True:
            assert process.poll() is None, f"{command[0]} did not start"
            with suppress(OSError), socket.create_connection((LOOPBACK, port)):
                break
            time.sleep(0.05)
        yield process
    finally:
        process.kill()
        process.wait()


class Line(socketserver.ThreadingTCPServer):
    """Relays to a port, noting each request. An answer is cut short while `breaks(request)` says so."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port):
        super().__init__((LOOPBACK, 0), _Relay)
        self.target, self.url = (LOOPBACK, port), f"http://{LOOPBACK}:{self.server_address[1]}"
        self.requests, self.breaks = [], lambda request: False
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()


class _Relay(socketserver.BaseRequestHandler):
    broken = False

    def handle(self):
        with suppress(OSError), socket.create_connection(self.server.target) as upstream:
            threading.Thread(target=self.forward, args=[upstream], daemon=True).start()
            while (answer := upstream.recv(1 << 16)) and not self.broken:
                self.request.sendall(answer)

    def forward(self, upstream):
        with suppress(OSError):
            while data := self.request.recv(1 << 16):
                if data.startswith((b"GET /", b"PUT /", b"HEAD /", b"POST /")):
                    request = data.partition(b" HTTP/")[0].decode()
                    self.server.requests.append(request)
                    self.broken = self.server.breaks(request)
                upstream.sendall(data)
