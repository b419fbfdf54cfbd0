name: waits
runtime: yaml
description: Waits for a machine, its cluster, a function of the package `cloud` and a tool
config:
  host: {type: string}
  port: {type: integer}
  privateKey: {type: string, secret: true}
  kubeconfigPath: {type: string}
resources:
  node:
    type: ready:Host
    properties:
      connection: {host: "${host}", port: "${port}", privateKey: "${privateKey}"}
      readyConditions: [{command: [test, -s, "${kubeconfigPath}"]}]
      read: {kubeconfig: "${kubeconfigPath}"}
  cluster:
    type: ready:kubernetes:WaitForCluster
    properties:
      kubeconfig: ${node.files["kubeconfig"]}
      can: [{verb: create, resource: namespaces}]
  database:
    type: ready:Until
    properties:
      function: cloud:index/getThing:getThing
      args: {name: database}
      readyConditions: [{status: available}]
      reveal: [address]
  agent:
    type: ready:Command
    properties:
      command: [cat, agent.json]
      readyConditions: [{jsonPath: .status.json.Status, equals: connected}]
outputs:
  cluster: ${cluster.status}
  database: ${database.revealed}
  agent: ${agent.status}
