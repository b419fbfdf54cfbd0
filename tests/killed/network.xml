<network>
  <name>killed</name>
  <uuid>590beada-c2e6-4929-a0e4-050597454abc</uuid>
  <metadata>
    <ready:owner xmlns:ready="urn:pulumi-ready" creating="107a08ec7e87dcbac20482c03b171d59" token="57deb3cd35480cc7bc6ebd6e6f331228"/>
  </metadata>
  <bridge name='killed-v' stp='on' delay='0'/>
  <mac address='52:54:00:1f:4b:93'/>
</network>
