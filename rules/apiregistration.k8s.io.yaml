rules:
  - kinds: [APIService]
    means: Available
    ready: [{type: Available}]
    explainBy: [{path: .spec.service, kind: Service}]
