rules:
  - kinds: [ClusterResourceSet]
    means: its resources are applied
    ready: [{type: ResourcesApplied}]
  - kinds: [HelmChartProxy, HelmReleaseProxy]
    means: Ready
    ready: [{type: Ready}]
