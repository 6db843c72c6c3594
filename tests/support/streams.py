"""Serving video on this machine's loopback address."""

import io
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image


@contextmanager
def serving(respond):
    """Yield "127.0.0.1:PORT", and the list of requests. `respond(request)` answers each."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self)
            with suppress(ConnectionError):
                respond(self)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def send(request, chunks, **headers):
    request.send_response(200)
    for name, value in headers.items():
        request.send_header(name.replace("_", "-"), value)
    request.end_headers()
    for chunk in chunks:
        request.wfile.write(chunk)


def send_file(request, content):
    send(request, [content], Content_Length=len(content))


def send_live(request, pictures):
    """Send each picture as it comes, in the motion JPEG of a network camera."""

    def parts():
        for pixels in pictures:
            Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=95)
            head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
            yield head % jpeg.tell() + jpeg.getvalue() + b"\r\n"

    send(request, parts(), Content_Type="multipart/x-mixed-replace; boundary=frame")
