coversSubgroups: true
rules:
  - kinds:
      [Bucket, ExternalArtifact, GitRepository, HelmChart, HelmRelease, ImagePolicy, ImageRepository,
       ImageUpdateAutomation, Kustomization, OCIRepository, Receiver]
    means: Ready, and not reconciling
    ready: [{type: Ready}]
    unless: &busy [{jsonPath: .spec.suspend, equals: true}, {type: Reconciling}]
    failed: &stalled [{type: Stalled}]
  - kinds: [HelmRepository]
    means: Ready; one of type `oci` has no status, and only has to exist
    ready: [{anyOf: [{type: Ready}, {jsonPath: .spec.type, equals: oci}]}]
    unless: [{jsonPath: .spec.suspend, equals: true}, {type: Reconciling}, {type: Ready, status: "False"}]
    failed: *stalled
  - kinds: [Alert, Provider]
    means: Ready; since `v1beta3` it has no status, and only has to exist
    ready: [{anyOf: [{type: Ready}, {jsonPath: .apiVersion, matches: ".*/(v1beta3|v1)"}]}]
    unless: *busy
    failed: *stalled
