rules:
  - kinds: [ClusterStackInstall, StackInstall, Stack]
    means: Ready
    ready: [{jsonPath: ".status.conditionedStatus.conditions[?@.type == 'Ready'].status", equals: "True"}]
