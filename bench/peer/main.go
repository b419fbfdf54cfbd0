// Serves pulumi-kubernetes for the benchmark. Its own main needs a generated schema that its Go module lacks.
package main

import "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"

func main() {
	provider.Serve("kubernetes", "4.0.0", []byte(`{"name": "kubernetes"}`), nil)
}
