apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 198.51.100.1
# The API server has no client certificate for it, and nothing outside the network namespace can connect.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true
oomScoreAdj: 0
# How full the machine is must not decide a test.
evictionHard: {memory.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%, imagefs.inodesFree: 0%}
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
# The default is in /usr.
volumePluginDir: /var/lib/kubelet/volume-plugins
clusterDNS: [198.51.100.1]
clusterDomain: cluster.local
resolvConf: ""
