name: demo-kubernetes
runtime: yaml
description: A database that takes a while, and settings that need its address
resources:
  database:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: demo.example/v1
      kind: Database
      metadata: {name: orders}
      readyConditions: [{type: Ready}]
      failConditions: [{status: Failed}]
  settings:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: v1
      kind: ConfigMap
      otherFields:
        data:
          DATABASE: ${database.status.address}
outputs:
  settings: ${settings.object.data}
