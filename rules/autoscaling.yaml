# From the Kubernetes API reference for autoscaling/v2.
rules:
  - kinds: [HorizontalPodAutoscaler]
    means: able to scale its target; it needs no metrics yet
    ready:
      - anyOf:
          - type: AbleToScale
          # Version 1 keeps the conditions in an annotation.
          - jsonPath: ".metadata.annotations['autoscaling.alpha.kubernetes.io/conditions']"
            matches: '(?s).*"type":\s*"AbleToScale",\s*"status":\s*"True".*'
    unless:
      - {type: ScalingActive, status: "False", reason: InvalidSelector}
      - {type: ScalingActive, status: "False", reason: AmbiguousSelector}
    otherwise: it cannot scale its target
    explainBy: [.spec.scaleTargetRef]
