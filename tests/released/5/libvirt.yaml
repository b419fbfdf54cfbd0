name: released
runtime: yaml
config:
  ready:libvirtUri: {value: "qemu+unix:///system?socket=libvirt.sock"}
resources:
  main:
    type: ready:libvirt:Domain
    properties: {type: qemu, memoryMib: 64, stopTimeout: 0s, readyConditions: [{status: Running}]}
  machine:
    type: ready:index:Host
    properties:
      connection:
        host: 127.0.0.1
        port: 18022
        user: root
        # Only the tests' sshd on loopback accepts this key, and has it as its own too.
        privateKey: &key |
          -----BEGIN OPENSSH PRIVATE KEY-----
          b3BlbnNzaC1rZXktdjEAAAAACmFlczI1Ni1jdHIAAAAGYmNyeXB0AAAAGAAAABBYyBKAu4
          Mh7ofDr6aBRqqjAAAAAQAAAAEAAAAzAAAAC3NzaC1lZDI1NTE5AAAAIP52Ct3A/oL5E1ur
          sCZb0AKcC0ndxv/nMFXODnkwTINwAAAAkNnCtM5zyYn6XPtoVMcOlOw9JhTQ3/ou+kI4e+
          Kl9s0DH5fUGXxWl8TqyB8kdHxJ16AOUyl/sTbaETd+v7YKQOrT4DX5QweW1TqldZSYjFo0
          oJqlDyY1tZocBPxXDDauth+O+SCY6QEi6IRKPOooB3ozcAs8cNh2WT5SEuHN1WQdT4KRjO
          NZJ9hF6V753uQZDw==
          -----END OPENSSH PRIVATE KEY-----
        privateKeyPassword: open sesame
        password: tracer
        agentSocketPath: tracer.sock
        hostKey: &public ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIP52Ct3A/oL5E1ursCZb0AKcC0ndxv/nMFXODnkwTINw
        proxy:
          host: 127.0.0.1
          port: 18022
          user: root
          privateKey: *key
          privateKeyPassword: open sesame
          password: tracer
          agentSocketPath: tracer.sock
          hostKey: *public
      read: {note: tracer.txt}
      sudo: true
      insecure: false
      interval: 1s
      triggers: [tracer]
      always: false
      recheck: true
      readyConditions: [{command: [echo, tracer]}]
      failConditions: [{command: [test, -e, no-tracer]}]
      readyTimeout: 2m
      stableFor: 0s
  login:
    type: ready:index:Host
    properties:
      connection: {host: 127.0.0.1, port: 18022, privateKey: *key, privateKeyPassword: open sesame}
  tool:
    type: ready:index:Command
    properties: {script: echo tracer, secretOutput: true}
