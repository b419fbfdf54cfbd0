rules:
  - kinds: [Service, Configuration, Revision, Route, DomainMapping]
    means: Ready
    ready: [{type: Ready}]
    failed:
      - {type: Ready, status: "False", reason: RevisionFailed}
      - {type: ConfigurationsReady, status: "False", reason: RevisionFailed}
