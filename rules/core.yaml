rules:
  - kinds: [Pod]
    means: Ready, or finished with success
    ready:
      - anyOf: [{type: Ready}, {status: Succeeded}]
    failed:
      - status: Failed
      - jsonPath: ".status['initContainerStatuses','containerStatuses'][*].state.waiting.reason"
        oneOf: [InvalidImageName, ErrImageNeverPull]
  - kinds: [Service]
    means: exists; a LoadBalancer has an address
    ready:
      - anyOf:
          - {jsonPath: .spec.type, notEquals: LoadBalancer}
          - {jsonPath: .spec.type, exists: false}
          - {jsonPath: .status.loadBalancer.ingress}
  - kinds: [PersistentVolumeClaim]
    means: Bound
    ready: [{status: Bound}]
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
