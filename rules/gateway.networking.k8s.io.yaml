rules:
  - kinds: [GatewayClass]
    means: Accepted
    ready: [{type: Accepted}]
  - kinds: [Gateway, ListenerSet]
    means: Accepted and Programmed, and so is each listener
    ready: [{type: Accepted}, {type: Programmed}]
    unless:
      - {type: ResolvedRefs, status: "False"}
      - jsonPath: >-
          .status.listeners[*].conditions[?@.status != 'True' &&
          (@.type == 'Accepted' || @.type == 'Programmed' || @.type == 'ResolvedRefs')].reason
      - jsonPath: .status.listeners[*].conditions[?@.status == 'True' && @.type == 'Conflicted'].reason
    explainBy:
      - {path: .spec.gatewayClassName, kind: GatewayClass}
      - {path: .spec.parentRef, kind: Gateway}
      - {path: ".spec.listeners[*].tls.certificateRefs", kind: Secret}
  - kinds: [HTTPRoute, GRPCRoute, TCPRoute, TLSRoute, UDPRoute]
    means: each parent has accepted all of it, and its references resolve
    ready:
      - jsonPath: .status.parents
      # A parent that the route has left may keep its old entry, and a policy controller adds one without Accepted.
      - cel: >-
          spec.?parentRefs.orValue([]).all(wanted, status.parents.exists(parent,
            parent.parentRef.name == wanted.name &&
            parent.parentRef.?namespace.orValue(metadata.?namespace.orValue('')) ==
              wanted.?namespace.orValue(metadata.?namespace.orValue('')) &&
            parent.conditions.exists(c, c.type == 'Accepted'))) &&
          status.parents.exists(parent,
            parent.conditions.exists(c, c.type == 'Accepted' && c.?observedGeneration.orValue(_generation) >= _generation))
      - cel: >-
          status.parents.filter(parent, parent.conditions.exists(c, c.type == 'Accepted')).all(parent,
            parent.conditions.exists(c, c.?observedGeneration.orValue(_generation) < _generation)
              ? !spec.?parentRefs.orValue([]).exists(wanted, wanted.name == parent.parentRef.name &&
                  wanted.?sectionName.orValue('') == parent.parentRef.?sectionName.orValue(''))
              : parent.conditions.all(c, c.status == 'True'
                  ? c.type != 'PartiallyInvalid' : !(c.type in ['Accepted', 'ResolvedRefs', 'Programmed'])))
    otherwise: not every parent has accepted all of it
    explainBy: [{path: .spec.parentRefs, kind: Gateway}, {path: ".spec.rules[*].backendRefs", kind: Service}]
  - kinds: [BackendTLSPolicy]
    means: each ancestor has accepted it, and its references resolve
    ready:
      - jsonPath: .status.ancestors
      - cel: >-
          status.ancestors.all(ancestor, ancestor.conditions.exists(c, c.type == 'Accepted') &&
            ancestor.conditions.all(c, !(c.type in ['Accepted', 'ResolvedRefs']) ||
              c.status == 'True' && c.?observedGeneration.orValue(_generation) >= _generation))
    otherwise: not every ancestor has accepted it
    explainBy: [.spec.targetRefs, .spec.validation.caCertificateRefs]
  - kinds: [ReferenceGrant]
    means: exists; it has no status
    ready: []
