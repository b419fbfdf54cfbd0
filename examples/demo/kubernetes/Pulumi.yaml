name: demo-kubernetes
runtime: yaml
description: A database that takes a while, and an app that needs its address
resources:
  database:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: demo.example/v1
      kind: Database
      metadata: {name: orders}
      readyConditions: [{type: Ready}]
      failConditions: [{status: Failed}]
  web:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        replicas: 3
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers:
              - name: web
                image: shop:v2
                env: [{name: DATABASE, value: "${database.status.address}"}]
      readyConditions: [{healthy: true}]
outputs:
  database: ${database.status.address}
  replicas: ${web.status.availableReplicas}
