name: released
runtime: yaml
config:
  ready:kubeconfig: {value: kubeconfig}
resources:
  owner:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: v1
      kind: Secret
      otherFields:
        stringData: {key: tracer}
  main:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: ready.example/v1
      kind: Widget
      metadata:
        name: tracer
        namespace: ${owner.metadata.namespace}
        labels: {app: tracer}
        annotations: {note: tracer}
        finalizers: []
        ownerReferences:
          - {apiVersion: v1, kind: Secret, name: "${owner.metadata.name}", uid: "${owner.metadata.uid}", controller: true, blockOwnerDeletion: false}
      spec: {text: tracer, size: 3, list: [{name: tracer}]}
      otherFields:
        extra: {text: tracer}
      forceConflicts: true
      ignoreObservedGeneration: false
      readyConditions:
        - {jsonPath: .spec.text, equals: tracer}
        - {jsonPath: "$.spec.list[?@.name == 'tracer'].name", oneOf: [tracer], quantifier: any}
        - anyOf:
            - {status: tracer}
            - allOf:
                - {jsonPath: .spec.size, atLeast: 1, atMost: 3}
                - {jsonPath: .extra.text, matches: tracer.*}
                - {cel: "spec.text == 'tracer'"}
      failConditions:
        - {type: tracer, status: "True", reason: tracer}
        - {jsonPath: .spec.text, notEquals: tracer}
        - {jsonPath: .spec.text, exists: false}
      readyTimeout: 1m
      stableFor: 100ms
  byName:
    type: ready:kubernetes:Wait
    properties:
      apiVersion: v1
      kind: Namespace
      name: default
      readyConditions: [{healthy: true}]
  bySelector:
    type: ready:kubernetes:Wait
    properties:
      apiVersion: ready.example/v1
      kind: Widget
      namespace: ${owner.metadata.namespace}
      labelSelector: app=tracer
      fieldSelector: metadata.name=tracer
      minCount: 1
      triggers: [tracer]
      ignoreObservedGeneration: true
      readyConditions: [{jsonPath: .spec.text, equals: tracer}]
      failConditions: [{status: tracer}]
      readyTimeout: 1m
      stableFor: 100ms
    options:
      dependsOn: ["${main}"]
