name: released
runtime: yaml
config:
  ready:libvirtUri: {value: "qemu+unix:///system?socket=libvirt.sock"}
resources:
  network:
    type: ready:libvirt:Network
    properties: {name: tracer, mode: isolated, bridge: tracer-v, dnsDomain: tracer, recheck: true}
  image:
    type: ready:libvirt:Volume
    properties: {name: tracer, source: tracer.img}
  overlay:
    type: ready:libvirt:Volume
    properties: {backingVolume: "${image.path}"}
  main:
    type: ready:libvirt:Domain
    properties:
      name: tracer
      type: qemu
      memoryMib: 64
      disks: [{volume: "${overlay.path}"}]
      nics: [{network: "${network.name}"}]
      autostart: false
      stopTimeout: "0"
      readyConditions: [{type: Running}]
      recheck: false
