name: operands
runtime: yaml
description: Each kind of operand that a condition can have
variables:
  password: {fn::secret: correct horse}
resources:
  source:
    type: ready:kubernetes:CustomResource
    properties: {apiVersion: v1, kind: ConfigMap}
  checked:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: v1
      kind: ConfigMap
      otherFields:
        data: {paused: "false", errors: "0", password: "${password}", source: "${source.metadata.uid}"}
      readyConditions:
        - {jsonPath: .data.paused, equals: false}
        - anyOf: [{type: Ready}, {anyOf: [{jsonPath: .data.errors, equals: 0}]}]
        - {jsonPath: .data.password, equals: "${password}"}
        - {jsonPath: .data.source, equals: "${source.metadata.uid}"}
