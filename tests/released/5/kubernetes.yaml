name: released
runtime: yaml
plugins:
  providers: [{name: cloud, path: plugin}]
config:
  ready:kubeconfig: {value: kubeconfig}
resources:
  main:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: ready.example/v1
      kind: Widget
      metadata: {name: tracer}
      spec: {text: tracer}
      readyConditions: [{jsonPath: .spec.text}]
  tool:
    type: ready:index:Command
    properties:
      command: [sh, -c, 'echo "$0 $WORD $(cat)"; echo "$WORD" >&2', tracer]
      environment: {WORD: tracer}
      dir: plugin
      stdin: tracer
      expectExitCodes: [0]
      attemptTimeout: 30s
      interval: 1s
      triggers: [tracer]
      always: false
      recheck: true
      readyConditions: [{jsonPath: .status.stderr, equals: tracer}]
      failConditions: [{jsonPath: .status.stdout, equals: no-tracer}]
      readyTimeout: 2m
      stableFor: 0s
  drained:
    type: ready:index:Command
    properties: {script: echo tracer, atDelete: true}
  closed:
    type: ready:index:Endpoint
    properties: {url: "http://tracer.example/tracer", address: "127.0.0.1:1", absent: true, atDelete: true}
  cluster:
    type: ready:kubernetes:WaitForCluster
    properties:
      kubeconfig: ./kubeconfig
      context: testbed
      nodes: 0
      can: [{verb: get, group: tracer.example, resource: tracer, namespace: tracer}]
      accepts: [{apiVersion: v1, kind: ConfigMap, data: {text: tracer}}]
      interval: 1s
      triggers: [tracer]
      always: false
      recheck: true
      readyConditions: [{jsonPath: .status.version}]
      failConditions: [{jsonPath: .status.version, equals: tracer}]
      readyTimeout: 2m
      stableFor: 0s
  account:
    type: pulumi:providers:cloud
    properties: {region: north}
  thing:
    type: ready:index:Until
    properties:
      function: cloud:index/getThing:getThing
      args: {name: tracer.json}
      via: ${account}
      reveal: [region]
      interval: 1s
      triggers: [tracer]
      always: false
      recheck: false
      readyConditions: [{status: available}]
      failConditions: [{status: tracer}]
      readyTimeout: 2m
      stableFor: 0s
  unanswered:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: v1
      kind: Service
      spec: {ports: [{port: 443}]}
      readyConditions: [{anyOf: [{jsonPath: .spec.clusterIP}, {http: {port: 443, contains: tracer}}]}]
