rules:
  - kinds: [Certificate]
    means: Ready, and not being issued anew
    ready: [{type: Ready}]
    unless: [{type: Issuing}]
    # cert-manager tries again only after an hour. A denied request has its approver's own reason.
    failed: [{type: Issuing, status: "False"}]
    explainBy: [{path: .spec.issuerRef, kind: Issuer}, {kind: CertificateRequest}]
  - kinds: [CertificateRequest]
    means: Ready
    ready: [{type: Ready}]
    failed: [{type: Denied}, {type: InvalidRequest}, {type: Ready, status: "False", reason: Failed}]
    explainBy: [{path: .spec.issuerRef, kind: Issuer}, {kind: Order, group: acme.cert-manager.io}]
  - kinds: [Issuer, ClusterIssuer]
    means: Ready
    ready: [{type: Ready}]
