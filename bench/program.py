"""The Pulumi program of every run. It is untyped, so that no SDK's import counts for or against its provider."""

import json
import pathlib

import pulumi

last = None
for name, token, inputs, follows_last in json.loads(pathlib.Path("resources.json").read_text()):
    options = pulumi.ResourceOptions(depends_on=[last] if last and follows_last else [])
    if "password" in inputs.get("spec", {}):
        inputs["spec"]["password"] = pulumi.Output.secret(inputs["spec"]["password"])
    last = pulumi.CustomResource(token, name, inputs, options)
