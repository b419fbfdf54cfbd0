rules:
  - kinds: [Ingress]
    means: has an address
    ready: [{jsonPath: .status.loadBalancer.ingress}]
