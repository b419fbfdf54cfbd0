# From the types in pkg/apis/acme/v1 of cert-manager/cert-manager.
rules:
  - kinds: [Order, Challenge]
    means: valid
    ready: [{jsonPath: .status.state, equals: valid}]
    failed: [{jsonPath: .status.state, oneOf: [invalid, expired, errored]}]
    explainBy: [{kind: Challenge}]
