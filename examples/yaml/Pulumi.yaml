name: token
runtime: yaml
description: A service account's token, handed on once Kubernetes has issued it
resources:
  deployer:
    type: ready:kubernetes:CustomResource
    properties: {apiVersion: v1, kind: ServiceAccount}
  deployer-token:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: v1
      kind: Secret
      metadata:
        annotations:
          kubernetes.io/service-account.name: ${deployer.metadata.name}
      otherFields: {type: kubernetes.io/service-account-token}
      readyConditions:
        - jsonPath: .data.token # Kubernetes fills it in a moment later
outputs:
  token: ${deployer-token.secretData["token"]}
