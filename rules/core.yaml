rules:
  - kinds: [Pod]
    means: Ready, or finished with success
    ready:
      - anyOf: [{type: Ready}, {status: Succeeded}]
    failed:
      - status: Failed
      - jsonPath: ".status['initContainerStatuses','containerStatuses'][*].state.waiting.reason"
        oneOf: [InvalidImageName, ErrImageNeverPull]
    otherwise: it is not ready
  - kinds: [Service]
    means: exists; a LoadBalancer has an address, or `externalIPs`
    ready:
      - anyOf:
          - {jsonPath: .spec.type, notEquals: LoadBalancer}
          - {jsonPath: .spec.type, exists: false}
          - {jsonPath: .status.loadBalancer.ingress}
          - {jsonPath: .spec.externalIPs}
    otherwise: no load balancer has given it an address
  - kinds: [Secret]
    means: exists; a service account's has its token
    ready:
      - anyOf:
          - {jsonPath: .type, notEquals: kubernetes.io/service-account-token}
          - {jsonPath: .type, exists: false}
          - {jsonPath: .data.token}
    otherwise: it has no token
  - kinds: [PersistentVolumeClaim]
    means: Bound, and no resize has failed
    ready: [{status: Bound}]
    unless:
      - {type: ControllerResizeError}
      - {type: NodeResizeError}
      - {jsonPath: .status.allocatedResourceStatuses.storage, matches: ".*(Infeasible|Failed)"}
    failed: [{status: Lost}]
  - kinds: [PersistentVolume]
    means: Available or Bound
    ready: [{jsonPath: .status.phase, oneOf: [Available, Bound]}]
    failed: [{status: Failed}]
  - kinds: [Namespace]
    means: Active
    ready: [{status: Active}]
  - kinds: [Node]
    means: Ready
    ready: [{type: Ready}]
  - kinds: [ReplicationController]
    means: all replicas are available
    ready:
      - jsonPath: .status.observedGeneration
      - cel: status.?availableReplicas.orValue(0) >= spec.?replicas.orValue(1)
      - cel: status.?replicas.orValue(0) == spec.?replicas.orValue(1)
    unless: [{type: ReplicaFailure}]
    otherwise: it does not have the wanted number of available pods
  - kinds: [ResourceQuota]
    means: its limits are in force
    ready: [{anyOf: [{jsonPath: .spec.hard, exists: false}, {cel: "spec.hard == status.hard"}]}]
    otherwise: its limits are not in force
