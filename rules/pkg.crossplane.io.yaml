rules:
  - kinds: [Provider, Configuration, Function]
    means: Installed and Healthy
    ready: [{type: Installed}, {type: Healthy}]
  - kinds: [ProviderRevision, ConfigurationRevision, FunctionRevision]
    means: Healthy
    ready: [{anyOf: [{type: Healthy}, {type: RevisionHealthy}]}]
    unless: [{type: RuntimeHealthy, status: "False"}, {type: RuntimeHealthy, status: Unknown}]
  - kinds: [DeploymentRuntimeConfig, ControllerConfig, ImageConfig]
    means: exists; it has no status
    ready: [{jsonPath: .metadata}]
