// A Pulumi provider that waits until Kubernetes objects, machines, endpoints and cloud resources are really ready
package ready
