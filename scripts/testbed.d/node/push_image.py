#!/usr/bin/env python3
"""`push-image NAME:TAG...` puts busybox into the testbed's registry under these names, each with its tag in $TAG."""

import hashlib
import json
import os
import pathlib
import platform
import re
import sys
import urllib.request

OCI = "application/vnd.oci.image"
REGISTRY = f"http://{os.environ['READY_TESTBED_REGISTRY']}/v2"
# The grammar of the OCI distribution specification.
WORD = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
IMAGE = re.compile(rf"{WORD}(?:/{WORD})*:\w[\w.-]{{0,127}}", re.ASCII)
USAGE = "usage: push-image NAME:TAG..., such as shop/web:v2, with NAME in lower case and without the registry's address"


def send(method: str, url: str, body: bytes = b"", media_type: str = "application/octet-stream") -> str:
    """Gives the answer's Location."""
    request = urllib.request.Request(url, body, {"Content-Type": media_type}, method=method)
    with urllib.request.urlopen(request) as answer:
        return str(answer.headers["Location"])


def upload(name: str, blob: bytes, kind: str) -> dict[str, object]:
    digest = f"sha256:{hashlib.sha256(blob).hexdigest()}"
    send("PUT", f"{send('POST', f'{REGISTRY}/{name}/blobs/uploads/')}&digest={digest}", blob)
    return {"mediaType": f"{OCI}.{kind}", "digest": digest, "size": len(blob)}


def push(name: str, tag: str) -> None:
    layer = upload(name, pathlib.Path(os.environ["READY_TESTBED_LAYER"]).read_bytes(), "layer.v1.tar")
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"Env": ["PATH=/bin", f"TAG={tag}"], "Cmd": ["sleep", "365d"] if name == "pause" else ["sh"]},
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
    }
    media_type = f"{OCI}.manifest.v1+json"
    manifest = {
        "schemaVersion": 2,
        "mediaType": media_type,
        "config": upload(name, json.dumps(config).encode(), "config.v1+json"),
        "layers": [layer],
    }
    send("PUT", f"{REGISTRY}/{name}/manifests/{tag}", json.dumps(manifest).encode(), media_type)


images = sys.argv[1:]
if not images or not all(map(IMAGE.fullmatch, images)):
    sys.exit(USAGE)
for image in images:
    push(*image.split(":"))
