name: home-lab
runtime: nodejs
description: Two DNS servers that are restarted only when their configuration changes
