rules:
  - kinds: [Composition, CompositionRevision, EnvironmentConfig]
    means: exists; it needs no status
    ready: [{jsonPath: .metadata}]
    unless: [{type: ValidPipeline, status: "False"}]
  - kinds: [CompositeResourceDefinition, ManagedResourceDefinition]
    means: Established, and Offered if it has claims
    ready:
      - type: Established
      - anyOf: [{jsonPath: .spec.claimNames, exists: false}, {type: Offered}]
  - kinds: [ManagedResourceActivationPolicy]
    means: Healthy
    ready: [{type: Healthy}]
