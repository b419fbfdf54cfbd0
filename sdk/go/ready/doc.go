// A Pulumi provider that waits until Kubernetes objects and Incus instances are really ready
package ready
