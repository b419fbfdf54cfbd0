# From the Kubernetes API reference for admissionregistration.k8s.io/v1.
rules:
  - kinds: [ValidatingAdmissionPolicy]
    means: exists; its status holds only warnings
    ready: []
  - kinds: [MutatingWebhookConfiguration, ValidatingWebhookConfiguration]
    means: exists; it has no status
    ready: []
    explainBy: [{path: ".webhooks[*].clientConfig.service", kind: Service}]
