name: cluster-in-domain
runtime: yaml
description: Makes a machine that installs k3s, and an object in that cluster, in one update
config:
  image: {type: string, default: "https://cloud.debian.org/images/cloud/bookworm/latest/debian-12-genericcloud-amd64.qcow2"}
  installer: {type: string, default: "https://get.k3s.io"}
  network: {type: string, default: default}
  publicKey: {type: string}
  privateKey: {type: string, secret: true}
resources:
  base:
    type: ready:libvirt:Volume
    properties: {source: "${image}"}
  root:
    type: ready:libvirt:Volume
    properties: {backingVolume: "${base.path}", size: 10GiB}
  machine:
    type: ready:libvirt:Domain
    properties:
      memoryMib: 2048
      disks: [{volume: "${root.path}"}]
      nics: [{network: "${network}"}]
      cloudInit:
        userData: |
          #cloud-config
          ssh_authorized_keys: ["${publicKey}"]
          runcmd: ["curl -sfL -o /root/install ${installer} && sh /root/install"]
      readyConditions: [{type: IPv4}]
  node:
    type: ready:index:Host
    properties:
      connection: {host: "${machine.ipv4Address}", user: debian, privateKey: "${privateKey}"}
      sudo: true
      readyConditions: [{type: CloudInit}]
      read: {kubeconfig: /etc/rancher/k3s/k3s.yaml}
      triggers: ["${machine.uuid}"]
  cluster:
    type: ready:kubernetes:WaitForCluster
    properties:
      # k3s writes it for use on the machine itself.
      kubeconfig:
        fn::join: ["${machine.ipv4Address}", {fn::split: [127.0.0.1, "${node.files.kubeconfig}"]}]
      can: [{verb: create, resource: namespaces}]
  inside:
    type: pulumi:providers:ready
    properties: {kubeconfig: "${cluster.kubeconfig}"}
  apps:
    type: ready:kubernetes:CustomResource
    properties: {apiVersion: v1, kind: Namespace, metadata: {name: apps}}
    options: {provider: "${inside}", deletedWith: "${machine}"}
outputs:
  kubeconfig: ${cluster.kubeconfig}
