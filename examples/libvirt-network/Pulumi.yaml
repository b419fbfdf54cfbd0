name: libvirt-network
runtime: yaml
description: A network and a domain that a plain `pulumi up` brings back after a reboot of the host
resources:
  network:
    type: ready:libvirt:Network
    properties:
      addresses: [203.0.113.0/28]
  domain:
    type: ready:libvirt:Domain
    properties:
      type: qemu
      memoryMib: 64
      nics: [{network: "${network.name}"}]
      boot: [network] # it has no disk; its boot ROM asks for an address
      stopTimeout: 0s
      readyConditions: [{type: IPv4}]
outputs:
  address: ${domain.ipv4Address}
