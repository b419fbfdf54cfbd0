"""A provider of the package `cloud`, whose cloud is the files in the program's directory.

The function getThing answers with the JSON in `things/NAME`, and each call adds a line to `calls`. While there is a
file `stuck`, it never answers. Each create of a Thing adds a line to `creates`, and fails with the next line of
`refusals` while there is one.
"""

import json
import signal
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import empty_pb2, json_format, struct_pb2
from pulumi.runtime import proto

messages: Any = proto
FUNCTION = "cloud:index/getThing:getThing"
ANY = {"$ref": "pulumi.json#/Any"}
SCHEMA = {
    "name": "cloud",
    "version": "1.0.0",
    "provider": {"inputProperties": {"region": {"type": "string"}}},
    "resources": {"cloud:index:Thing": {"inputProperties": {"value": ANY}, "properties": {"value": ANY}}},
}


def note(file: str, line: str) -> None:
    with open(file, "a") as log:
        print(line, file=log)


class Cloud(proto.ResourceProviderServicer):
    region = "nowhere"

    def GetPluginInfo(self, request: Any, context: Any) -> Any:
        return messages.PluginInfo(version=SCHEMA["version"])

    def GetSchema(self, request: Any, context: Any) -> Any:
        return messages.GetSchemaResponse(schema=json.dumps(SCHEMA))

    def Configure(self, request: Any, context: Any) -> Any:
        self.region = json_format.MessageToDict(request.args).get("region", self.region)
        return messages.ConfigureResponse()

    def Invoke(self, request: Any, context: Any) -> Any:
        if request.tok != FUNCTION:
            context.abort(grpc.StatusCode.UNKNOWN, f"never heard of {request.tok}")
        name = json_format.MessageToDict(request.args).get("name")
        if name is None:
            return messages.InvokeResponse(failures=[messages.CheckFailure(property="name", reason="is missing")])
        note("calls", f"{name} in {self.region}")
        if Path("stuck").exists():
            ended = threading.Event()
            context.add_callback(ended.set)
            ended.wait()
        file = Path("things", name)
        if not file.exists():
            context.abort(grpc.StatusCode.UNKNOWN, f"1 error occurred:\n\t* couldn't find {name} in {self.region}\n")
        result = json_format.ParseDict(json.loads(file.read_text()) | {"region": self.region}, struct_pb2.Struct())
        return messages.InvokeResponse(**{"return": result})

    def Check(self, request: Any, context: Any) -> Any:
        return messages.CheckResponse(inputs=request.news)

    def Diff(self, request: Any, context: Any) -> Any:
        return messages.DiffResponse()

    def Create(self, request: Any, context: Any) -> Any:
        note("creates", request.name)
        refusals = Path("refusals")
        if refusals.exists() and (lines := refusals.read_text().splitlines()):
            refusals.write_text("\n".join(lines[1:]))
            context.abort(grpc.StatusCode.UNKNOWN, lines[0])
        return messages.CreateResponse(id=uuid.uuid4().hex, properties=request.properties)

    def Update(self, request: Any, context: Any) -> Any:
        return messages.UpdateResponse(properties=request.news)

    def Read(self, request: Any, context: Any) -> Any:
        return messages.ReadResponse(id=request.id, properties=request.properties, inputs=request.inputs)

    def Delete(self, request: Any, context: Any) -> Any:
        return empty_pb2.Empty()


signal.signal(signal.SIGINT, signal.SIG_DFL)
server = grpc.server(ThreadPoolExecutor(8))
messages.add_ResourceProviderServicer_to_server(Cloud(), server)
port = server.add_insecure_port("127.0.0.1:0")
server.start()
print(port, flush=True)
server.wait_for_termination()
