name: released
runtime: yaml
config:
  ready:libvirtUri: {value: "qemu+unix:///system?socket=libvirt.sock"}
resources:
  network:
    type: ready:libvirt:Network
    properties:
      name: tracer
      mode: isolated
      bridge: tracer-v
      addresses: [203.0.113.224/28]
      dhcp: true
      dnsDomain: tracer
      hosts: [{name: tracer, mac: "52:54:00:00:01:01", ip: 203.0.113.230}]
      active: true
      autostart: true
      allowRestart: true
      readyConditions: [{type: Active}]
      failConditions: [{jsonPath: .libvirt.xml, equals: tracer}]
      readyTimeout: 1m
      stableFor: 100ms
  networkFromXml:
    type: ready:libvirt:Network
    properties:
      xml: <network><name>tracer-xml</name><domain name="tracer"/></network>
      active: false
  image:
    type: ready:libvirt:Volume
    properties: {name: tracer, pool: default, source: tracer.img, format: raw}
  overlay:
    type: ready:libvirt:Volume
    properties: {backingVolume: "${image.path}", size: 2MiB}
  main:
    type: ready:libvirt:Domain
    properties:
      name: tracer
      type: qemu
      memoryMib: 64
      vcpus: 1
      cpuMode: maximum
      firmware: bios
      disks:
        - {volume: "${overlay.path}", device: disk, bus: virtio}
        - {path: "${image.path}", device: cdrom}
      nics: [{network: "${network.name}", mac: "52:54:00:00:01:01"}, {bridge: "${network.bridge}"}]
      boot: [hd]
      cloudInit: {userData: tracer, metaData: tracer, networkConfig: tracer}
      running: true
      autostart: false
      allowRestart: true
      stopTimeout: "0"
      readyConditions: [{jsonPath: .metadata.name, equals: tracer}]
      failConditions: [{status: Crashed}]
      readyTimeout: 1m
      stableFor: 100ms
  domainFromXml:
    type: ready:libvirt:Domain
    properties:
      xml: <domain type="qemu"><name>tracer-xml</name><title>tracer</title><memory>65536</memory><os><type>hvm</type></os></domain>
      running: false
