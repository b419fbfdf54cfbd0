coversSubgroups: true
sameAs: crossplane.io
