coversSubgroups: true
rules:
  - kinds:
      [Bucket, ExternalArtifact, GitRepository, HelmChart, HelmRelease, ImagePolicy, ImageRepository,
       ImageUpdateAutomation, Kustomization, OCIRepository, Receiver]
    means: Ready, and not reconciling
    ready: [{type: Ready}]
    unless: &busy [{jsonPath: .spec.suspend, equals: true}, {type: Reconciling}]
    failed: &stalled [{type: Stalled}]
    explainBy:
      - {path: .spec.sourceRef, kind: GitRepository, group: source.toolkit.fluxcd.io}
      - {path: .spec.chartRef, group: source.toolkit.fluxcd.io}
      - {path: .status.helmChart, kind: HelmChart, group: source.toolkit.fluxcd.io, pattern: "(?<namespace>.+)/(?<name>.+)"}
      - {path: .spec.imageRepositoryRef, kind: ImageRepository}
      - {path: ".spec.dependsOn[?$.kind == 'Kustomization']", kind: Kustomization}
      - {path: ".spec.dependsOn[?$.kind == 'HelmRelease']", kind: HelmRelease}
      # With a kubeConfig, its objects are in another cluster. With `wait`, Flux ignores the health checks.
      - ".spec.healthChecks[?!$.spec.kubeConfig && $.spec.wait != true]"
      - path: ".status.inventory.entries[?!$.spec.kubeConfig].id"
        pattern: "(?<namespace>[^_]*)_(?<name>[^_]+)_(?<group>[^_]*)_(?<kind>[^_]+)"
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
