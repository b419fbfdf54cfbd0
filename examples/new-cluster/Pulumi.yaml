name: new-cluster
runtime: yaml
description: Waits until a cluster and its Widget operator can be used, and then for a Service in it.
config:
  kubeconfig: {type: string, secret: true}
resources:
  cluster:
    type: ready:kubernetes:WaitForCluster
    properties:
      kubeconfig: ${kubeconfig}
      nodes: 1
      can: [{verb: create, group: apps, resource: deployments}]
      accepts: [{apiVersion: ready.example/v1, kind: Widget}]
  inCluster:
    type: pulumi:providers:ready
    properties:
      kubeconfig: ${cluster.kubeconfig}
  widget:
    type: ready:kubernetes:CustomResource
    properties: {apiVersion: ready.example/v1, kind: Widget, metadata: {name: w}}
    options:
      provider: ${inCluster}
  serving:
    type: ready:kubernetes:Wait
    properties:
      apiVersion: v1
      kind: Service
      name: web
      readyConditions: [{http: {port: 80, path: /, contains: tag 2}}]
    options:
      provider: ${inCluster}
