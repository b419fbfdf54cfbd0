apiVersion: demo.example/v1
kind: Database
metadata:
  name: orders
  generation: 2
status:
  observedGeneration: 2
  phase: Starting
  replicas: 3
  conditions:
    - type: Ready
      status: "False"
      reason: Restoring
      message: 40% of the backup read
