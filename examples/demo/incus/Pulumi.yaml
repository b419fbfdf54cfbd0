name: demo-incus
runtime: yaml
description: A web server that says when it is ready, and a client that then calls it
resources:
  server:
    type: ready:incus:Instance
    properties:
      image: busybox
      config:
        # The testbed's image runs this at boot.
        user.boot: |
          sleep 5
          echo "hello from $(hostname)" >/tmp/index.html
          httpd -h /tmp
          curl --fail --retry 5 --retry-all-errors --unix-socket /dev/incus/sock -X PATCH -d '{"state": "Ready"}' http://incus/1.0
      readyConditions: [{type: IPv4}, {type: Ready}]
  client:
    type: ready:incus:Instance
    properties:
      image: busybox
      steps:
        - {name: network, waitFor: [{type: IPv4}]}
        - {name: call, run: {command: [curl, --silent, --fail, "http://${server.ipv4Address}"]}}
outputs:
  answer: ${client.stepResults["call"].stdout}
