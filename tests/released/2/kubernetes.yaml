name: released
runtime: yaml
config:
  ready:kubeconfig: {value: kubeconfig}
  ready:previewChecks: {value: strict}
  ready:podLogs: {value: false}
resources:
  secret:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: v1
      kind: Secret
      otherFields:
        stringData: {key: tracer}
      storeObject: false
  main:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: ready.example/v1
      kind: Widget
      metadata: {name: tracer}
      spec: {text: tracer}
      readyConditions: [{jsonPath: .spec.text, equals: tracer}]
      failConditions: [{podsStuckFor: 1m}]
      recheck: true
      once: true
      deletionPropagation: Background
  byName:
    type: ready:kubernetes:Wait
    properties: {apiVersion: v1, kind: Secret, name: "${secret.metadata.name}", recheck: true}
  afterMain:
    type: ready:kubernetes:Wait
    properties: {apiVersion: v1, kind: Namespace, name: default, triggers: ["${main.metadata.uid}"], recheck: false}
