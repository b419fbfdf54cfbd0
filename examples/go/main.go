package main

import (
	"example.com/pulumi-ready/sdk/go/ready"
	"example.com/pulumi-ready/sdk/go/ready/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		account, err := kubernetes.NewCustomResource(ctx, "deployer", &kubernetes.CustomResourceArgs{
			ApiVersion: pulumi.String("v1"),
			Kind:       pulumi.String("ServiceAccount"),
		})
		if err != nil {
			return err
		}
		secret, err := kubernetes.NewCustomResource(ctx, "deployer-token", &kubernetes.CustomResourceArgs{
			ApiVersion: pulumi.String("v1"),
			Kind:       pulumi.String("Secret"),
			Metadata: kubernetes.ObjectMetaArgs{
				Annotations: pulumi.StringMap{"kubernetes.io/service-account.name": account.Metadata.Name()},
			},
			OtherFields: pulumi.Map{"type": pulumi.String("kubernetes.io/service-account-token")},
			// Kubernetes fills it in a moment later.
			ReadyConditions: ready.ConditionArray{ready.ConditionArgs{JsonPath: pulumi.String(".data.token")}},
		})
		if err != nil {
			return err
		}
		ctx.Export("token", secret.SecretData.MapIndex(pulumi.String("token")))
		return nil
	})
}
