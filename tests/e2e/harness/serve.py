"""Small HTTPS servers on loopback for the tests: `serve.py webhook|images PORT`, in a directory with server.crt."""

import hashlib
import http.server
import json
import pathlib
import platform
import ssl
import sys
import time


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, length: int) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(length))
        self.end_headers()

    def answer_json(self, document: object) -> None:
        body = json.dumps(document).encode()
        self.answer(len(body))
        self.wfile.write(body)


class Webhook(Handler):
    """Admits every Widget but one of size 13, which it denies with a code that looks transient."""

    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        allowed = request["object"].get("spec", {}).get("size") != 13
        response = {"uid": request["uid"], "allowed": allowed, "status": {"code": 500, "message": "unlucky"}}
        self.answer_json(review | {"response": response})


class Images(Handler):
    """A simplestreams server with the one image `slow/1`, which is image.tar. It ends once a file `go` is there."""

    def do_GET(self) -> None:
        image = pathlib.Path("image.tar").read_bytes()
        if self.path.endswith("index.json"):
            stream = {"datatype": "image-downloads", "path": "streams/v1/images.json", "products": ["slow"]}
            self.answer_json({"format": "index:1.0", "index": {"images": stream}})
        elif self.path.endswith("images.json"):
            digest = hashlib.sha256(image).hexdigest()
            item = {"ftype": "incus_combined.tar.gz", "path": "image.tar", "sha256": digest, "size": len(image)}
            versions = {"20260101_00:00": {"items": {"image": item}}}
            product = {"aliases": "slow/1", "arch": platform.machine(), "os": "slow", "versions": versions}
            self.answer_json({"format": "products:1.0", "datatype": "image-downloads", "products": {"slow": product}})
        else:
            self.answer(len(image))
            part = len(image) // 20
            for start in range(0, len(image), part):
                while start + part >= len(image) and not pathlib.Path("go").exists():
                    time.sleep(0.1)
                self.wfile.write(image[start : start + part])
                time.sleep(0.4)


server = http.server.ThreadingHTTPServer(
    ("127.0.0.1", int(sys.argv[2])), Webhook if sys.argv[1] == "webhook" else Images
)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("server.crt", "server.key")
server.socket = tls.wrap_socket(server.socket, server_side=True)
print("listening", flush=True)
server.serve_forever()
