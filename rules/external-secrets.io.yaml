rules:
  - kinds: [ExternalSecret, PushSecret, SecretStore, ClusterSecretStore]
    means: Ready
    ready: [{type: Ready}]
  - kinds: [ClusterExternalSecret, ClusterPushSecret]
    means: Ready in every namespace
    ready: [{type: Ready}]
    unless: [{jsonPath: .status.failedNamespaces}]
