// A Pulumi provider that waits until Kubernetes objects, Incus instances and libvirt domains are really ready
package ready
