coversSubgroups: true
rules:
  - kinds: [ProviderConfig, ClusterProviderConfig, ProviderConfigUsage, StoreConfig]
    means: exists; it has no status of its own
    ready: [{jsonPath: .metadata}]
    unless: [{type: Ready, status: "False"}, {type: Synced, status: "False"}]
  - kinds: ["*"]
    means: a managed resource is Ready and Synced
    ready:
      - type: Ready
      - anyOf: [{type: Synced}, {jsonPath: ".status.conditions[?@.type == 'Synced']", exists: false}]
    unless:
      - {jsonPath: ".metadata.annotations['crossplane.io/paused']", equals: true}
      - {type: LastAsyncOperation, status: "False"}
    explainBy:
      - {path: .spec.providerConfigRef, kind: ProviderConfig}
      - .spec.resourceRef
      - .spec.resourceRefs
      - .spec.crossplane.resourceRefs
