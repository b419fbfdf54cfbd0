name: demo-node
runtime: yaml
description: A database that takes a while, an app whose image comes late, and a worker that crashes without the app
config:
  registry: {type: string}
resources:
  database:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: demo.example/v1
      kind: Database
      metadata: {name: orders}
      readyConditions: [{type: Ready}]
      failConditions: [{status: Failed}]
  service:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: v1
      kind: Service
      metadata: {name: web}
      spec:
        selector: {app: web}
        ports: [{port: 80}]
  web:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            terminationGracePeriodSeconds: 1
            containers:
              - name: web
                image: ${registry}/shop:v2
                command: [httpd, -f, -h, /www]
                env: [{name: DATABASE, value: "${database.status.address}"}]
                readinessProbe: {httpGet: {port: 80}, periodSeconds: 1}
      readyConditions: [{healthy: true}]
  worker:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: apps/v1
      kind: Deployment
      spec:
        selector: {matchLabels: {app: worker}}
        template:
          metadata: {labels: {app: worker}}
          spec:
            terminationGracePeriodSeconds: 1
            containers:
              - name: worker
                image: ${registry}/busybox:1
                command: [sh, -c, "curl -fsS --max-time 2 http://web/ || exit 1; exec httpd -f -h /www"]
                env: [{name: DATABASE, value: "${database.status.address}"}]
                readinessProbe: {httpGet: {port: 80}, periodSeconds: 1}
      readyConditions: [{healthy: true}]
outputs:
  database: ${database.status.address}
  web: ${web.status.availableReplicas}
  worker: ${worker.status.availableReplicas}
