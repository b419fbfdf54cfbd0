name: killed
runtime: yaml
config:
  ready:incusAddress: {value: "unix://incus.sock"}
  ready:libvirtUri: {value: "qemu+unix:///system?socket=libvirt.sock"}
resources:
  object:
    type: ready:kubernetes:CustomResource
    properties:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: killed, namespace: default}
      otherFields:
        data: {note: first}
      readyConditions: [{jsonPath: .data.never}]
  instance:
    type: ready:incus:Instance
    properties:
      name: killed
      project: default
      image: busybox
      config: {user.note: first}
      stopTimeout: "0"
      steps:
        - {name: once, run: {script: touch /ran-once}, once: true}
      readyConditions: [{type: Ready}]
  domain:
    type: ready:libvirt:Domain
    properties:
      name: killed
      type: qemu
      memoryMib: 64
      stopTimeout: "0"
      readyConditions: [{status: Paused}]
  network:
    type: ready:libvirt:Network
    properties:
      name: killed
      mode: isolated
      bridge: killed-v
      readyConditions: [{status: Inactive}]
