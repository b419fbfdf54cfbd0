rules:
  - kinds: [Ingress]
    means: has an address
    ready: [{jsonPath: .status.loadBalancer.ingress}]
    otherwise: no ingress controller has given it an address
    explainBy:
      - {path: .spec.ingressClassName, kind: IngressClass}
      - {path: .spec.defaultBackend.service, kind: Service}
      - {path: ".spec.rules[*].http.paths[*].backend.service", kind: Service}
  - kinds: [ServiceCIDR]
    means: Ready
    ready: [{type: Ready}]
  - kinds: [NetworkPolicy]
    means: exists
    ready: []
