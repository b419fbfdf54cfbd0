name: released
runtime: yaml
config:
  ready:incusAddress: {value: "unix://incus.sock"}
resources:
  project:
    type: ready:incus:Project
    properties:
      name: tracer
      description: tracer
      config: {features.images: "false", user.note: tracer}
  pool:
    type: ready:incus:StoragePool
    properties:
      name: tracer
      driver: dir
      description: tracer
      config: {user.note: tracer}
  network:
    type: ready:incus:Network
    properties:
      name: tracer
      type: bridge
      project: default
      description: tracer
      config: {ipv4.address: 198.51.100.225/28, ipv4.nat: "false", ipv6.address: none, user.note: tracer}
  forward:
    type: ready:incus:NetworkForward
    properties:
      network: ${network.name}
      listenAddress: 198.51.100.250
      project: default
      description: tracer
      config: {user.note: tracer}
      ports:
        - {description: tracer, protocol: tcp, listenPort: "80", targetAddress: 198.51.100.230, targetPort: "8080"}
  volume:
    type: ready:incus:StorageVolume
    properties:
      name: tracer
      pool: ${pool.name}
      project: ${project.name}
      contentType: filesystem
      description: tracer
      config: {user.note: tracer}
  profile:
    type: ready:incus:Profile
    properties:
      name: tracer
      project: ${project.name}
      description: tracer
      config: {user.note: tracer}
      devices:
        root: {type: disk, path: /, pool: "${pool.name}"}
  main:
    type: ready:incus:Instance
    properties:
      name: tracer
      image: busybox
      type: container
      project: ${project.name}
      description: tracer
      profiles: ["${profile.name}"]
      config: {user.note: tracer, environment.NOTE: tracer}
      devices:
        eth0: {type: nic, network: "${network.name}", name: eth0}
        data: {type: disk, path: /tracer, pool: "${pool.name}", source: "${volume.name}"}
      running: true
      allowRestart: true
      stopTimeout: "0"
      steps:
        - name: text
          file: {path: /etc/tracer, content: tracer, mode: "0640", uid: 1, gid: 1}
        - name: asset
          file: {path: /etc/asset, source: {fn::stringAsset: tracer}}
        - name: archive
          file: {path: /srv, archive: {fn::assetArchive: {file: {fn::stringAsset: tracer}}}}
        - name: wait
          waitFor: [{type: IPv4}, {command: [grep, tracer, /etc/tracer]}]
        - name: script
          run:
            script: cat - /etc/tracer; echo tracer $NOTE $PWD >&2; exit 3
            environment: {NOTE: tracer}
            stdin: tracer
            cwd: /tracer
            uid: 0
            gid: 0
            timeout: 1m
            retries: 0
            onFailure: continue
          triggers: [tracer]
          rerunAfter: [text]
        - name: command
          run: {command: [echo, tracer], secretOutput: true}
          once: true
      readyConditions: [{jsonPath: .incus.description, equals: tracer}]
      failConditions: [{tcpPort: 23}]
      readyTimeout: 2m
      stableFor: 100ms
