name: certificate
runtime: yaml
description: A certificate from cert-manager, and a dependent that gets it once it has been issued
resources:
  issuer:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: cert-manager.io/v1
      kind: Issuer
      spec: {selfSigned: {}}
      readyConditions: [{type: Ready}]
  certificate:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: cert-manager.io/v1
      kind: Certificate
      spec:
        secretName: web-tls
        dnsNames: [web.example.com]
        issuerRef: {name: "${issuer.metadata.name}"}
      # cert-manager may say Ready a moment before it counts the revision.
      readyConditions: [{type: Ready}, {jsonPath: .status.revision}]
      failConditions: [{type: Issuing, status: "False", reason: Failed}]
  issued:
    type: ready:kubernetes:Wait
    properties:
      apiVersion: v1
      kind: Secret
      name: ${certificate.spec.secretName}
      readyConditions: [{jsonPath: ".data['tls.crt']"}]
      triggers: ["${certificate.status.revision}"]
  trusted:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: trusted}
      otherFields:
        data:
          web.crt: ${issued.secretData["tls.crt"]}
