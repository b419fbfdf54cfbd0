rules:
  - kinds: [ExternalSecret]
    means: Ready, with its Secret, and synced since its last change
    ready: [{type: Ready}]
    unless: [{type: Ready, reason: SecretMissing}, {type: Ready, reason: SecretDeleted}]
    current:
      - anyOf:
          # The version is the generation, a hyphen and a hash of the metadata.
          - cel: &synced >-
              !has(status.syncedResourceVersion) || status.syncedResourceVersion.startsWith(string(_generation) + '-')
          # One that syncs only once keeps its first version, unless it has to write another Secret.
          - cel: >-
              (spec.?refreshPolicy.orValue('') == 'CreatedOnce' ||
                spec.?refreshPolicy.orValue('') != 'OnChange' && spec.?refreshInterval.orValue('').matches('^[0hms]+$'))
              && status.?binding.?name.orValue('') in ['', spec.?target.?name.orValue(metadata.name)]
    explainBy:
      - {path: .spec.secretStoreRef, kind: SecretStore}
      - {path: ".spec['data','dataFrom'][*].sourceRef.storeRef", kind: SecretStore}
      - {path: ".spec.dataFrom[*].sourceRef.generatorRef", group: generators.external-secrets.io}
  - kinds: [PushSecret]
    means: Ready, and pushed since its last change
    ready: [{type: Ready}]
    current: [{cel: *synced}]
    explainBy:
      - {path: .spec.secretStoreRefs, kind: SecretStore}
      - {path: .spec.selector.secret, kind: Secret}
      - {path: .spec.selector.generatorRef, group: generators.external-secrets.io}
  - kinds: [SecretStore, ClusterSecretStore]
    means: Ready
    ready: [{type: Ready}]
  - kinds: [ClusterExternalSecret, ClusterPushSecret]
    means: Ready in every namespace
    ready: [{type: Ready}]
    unless: [{jsonPath: .status.failedNamespaces}]
    explainBy: [{kind: ExternalSecret}, {kind: PushSecret}]
