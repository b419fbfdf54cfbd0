readyConditions:
  - type: Ready
  - jsonPath: .status.replicas
    atLeast: 3
failConditions:
  - status: Failed
