import pulumi
import pulumi_ready as ready

password = pulumi.Output.secret("correct horse")
source = ready.kubernetes.CustomResource("source", api_version="v1", kind="ConfigMap")
ready.kubernetes.CustomResource(
    "checked",
    api_version="v1",
    kind="ConfigMap",
    other_fields={"data": {"paused": "false", "errors": "0", "password": password, "source": source.metadata.uid}},
    ready_conditions=[
        {"json_path": ".data.paused", "equals": False},
        {"any_of": [{"type": "Ready"}, {"any_of": [{"json_path": ".data.errors", "equals": 0}]}]},
        {"json_path": ".data.password", "equals": password},
        {"json_path": ".data.source", "equals": source.metadata.uid},
    ],
)
