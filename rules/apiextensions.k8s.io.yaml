rules:
  - kinds: [CustomResourceDefinition]
    means: Established
    ready: [{type: Established}]
    unless: [{type: NamesAccepted, status: "False"}]
    failed: [{type: NamesAccepted, status: "False"}]
    explainBy: [{path: .spec.conversion.webhook.clientConfig.service, kind: Service}]
