"""The testbed's cluster, with a kind whose objects are Ready from the start and Released when they are told so."""

import base64
import functools
import http.client
import json
import os
import pathlib
import ssl
import time
from collections.abc import Iterator

import yaml
from stack import Json, Resource

GROUP = "bench.example"
API_VERSION = f"{GROUP}/v1"


class Cluster:
    """One connection, which stays open so that no handshake is measured."""

    def __init__(self) -> None:
        config = yaml.safe_load(pathlib.Path(os.environ["KUBECONFIG"]).read_text())
        server = config["clusters"][0]["cluster"]
        tls = ssl.create_default_context(cadata=base64.b64decode(server["certificate-authority-data"]).decode())
        self.connection = http.client.HTTPSConnection(server["server"].removeprefix("https://"), context=tls)
        self.token = config["users"][0]["user"]["token"]

    def open(self, method: str, url: str, body: Json = None) -> http.client.HTTPResponse:
        media_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": media_type}
        self.connection.request(method, url, None if body is None else json.dumps(body).encode(), headers)
        response = self.connection.getresponse()
        if response.status >= 300:
            raise SystemExit(f"{method} {url}: {response.read().decode()}")
        return response

    def ask(self, method: str, url: str, body: Json = None) -> bytes:
        return self.open(method, url, body).read()

    def release(self, name: str) -> None:
        status = {"conditions": [{"type": "Released", "status": "True"}]}
        self.ask("PATCH", f"{widgets()}/{name}/status", {"status": status})

    def clear(self) -> None:
        self.ask("DELETE", f"{widgets()}?labelSelector=measured")

    def additions(self) -> Iterator[str]:
        events = map(json.loads, self.open("GET", f"{widgets()}?watch=true&labelSelector=measured"))
        return (event["object"]["metadata"]["name"] for event in events if event["type"] == "ADDED")

    def requests(self) -> int:
        """How many about our kind have ended so far, by the server's own count."""
        lines = self.ask("GET", "/metrics").decode().splitlines()
        counts = (line for line in lines if line.startswith("apiserver_request_total") and f'"{GROUP}"' in line)
        return sum(int(line.split()[-1]) for line in counts)


@functools.cache
def widgets() -> str:
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    status = anything | {"default": {"conditions": [{"type": "Ready", "status": "True"}]}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": anything, "status": status}}}
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}, "schema": schema}
    names = {"kind": "Widget", "plural": "widgets"}
    spec = {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]}
    definition = {"metadata": {"name": f"widgets.{GROUP}"}, "spec": spec}
    Cluster().ask("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    # For the first seconds of a CRD's life the server holds up each create.
    time.sleep(6)
    return f"/apis/{API_VERSION}/namespaces/default/widgets"


def widget(contender: str, name: str, condition: str, follows_last: bool = False) -> Resource:
    """The same object and the same wait, as each provider spells them."""
    widgets()
    metadata: Json = {"labels": {"measured": "yes"}}
    inputs = {"apiVersion": API_VERSION, "kind": "Widget", "metadata": metadata, "spec": {"size": 1}}
    if contender == "peer":
        metadata["annotations"] = {"pulumi.com/waitFor": f"condition={condition}"}
        return name, f"kubernetes:{API_VERSION}:Widget", inputs, follows_last
    token = "ready:kubernetes:CustomResource" if contender == "ours" else "floor:index:Nothing"
    return name, token, inputs | {"readyConditions": [{"type": condition}]}, follows_last


def named_widget(name: str, condition: str) -> tuple[str, str, Json]:
    """The arguments of `Plugin.create`, which has no Check to choose a name."""
    _, token, inputs, _ = widget("ours", name, condition)
    inputs["metadata"]["name"] = name
    return token, name, inputs
