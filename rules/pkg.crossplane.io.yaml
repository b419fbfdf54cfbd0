rules:
  - kinds: [Provider, Configuration, Function]
    means: Installed and Healthy with its present package, and not paused
    ready: [{type: Installed}, {type: Healthy}]
    unless:
      - {jsonPath: ".metadata.annotations['crossplane.io/paused']", equals: true}
      # This is no `current`, because it says nothing of the rest of the spec.
      - cel: status.currentIdentifier != spec.?package.orValue('')
    explainBy:
      - {path: "$[?$.kind == 'Provider'].currentRevision", kind: ProviderRevision}
      - {path: "$[?$.kind == 'Configuration'].currentRevision", kind: ConfigurationRevision}
      - {path: "$[?$.kind == 'Function'].currentRevision", kind: FunctionRevision}
  - kinds: [ProviderRevision, ConfigurationRevision, FunctionRevision]
    means: Healthy
    ready: [{anyOf: [{type: Healthy}, {type: RevisionHealthy}]}]
    unless: [{type: RuntimeHealthy, status: "False"}, {type: RuntimeHealthy, status: Unknown}]
  - kinds: [DeploymentRuntimeConfig, ControllerConfig, ImageConfig]
    means: exists; it has no status
    ready: [{jsonPath: .metadata}]
