package main

import (
	"example.com/pulumi-ready/sdk/go/ready"
	"example.com/pulumi-ready/sdk/go/ready/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		password := pulumi.ToSecret(pulumi.String("correct horse"))
		source, err := kubernetes.NewCustomResource(ctx, "source", &kubernetes.CustomResourceArgs{
			ApiVersion: pulumi.String("v1"),
			Kind:       pulumi.String("ConfigMap"),
		})
		if err != nil {
			return err
		}
		_, err = kubernetes.NewCustomResource(ctx, "checked", &kubernetes.CustomResourceArgs{
			ApiVersion: pulumi.String("v1"),
			Kind:       pulumi.String("ConfigMap"),
			OtherFields: pulumi.Map{"data": pulumi.Map{
				"paused":   pulumi.String("false"),
				"errors":   pulumi.String("0"),
				"password": password,
				"source":   source.Metadata.Uid(),
			}},
			ReadyConditions: ready.ConditionArray{
				ready.ConditionArgs{JsonPath: pulumi.String(".data.paused"), Equals: pulumi.Bool(false)},
				ready.ConditionArgs{AnyOf: ready.ConditionArray{
					ready.ConditionArgs{Type: pulumi.String("Ready")},
					ready.ConditionArgs{AnyOf: ready.ConditionArray{
						ready.ConditionArgs{JsonPath: pulumi.String(".data.errors"), Equals: pulumi.Int(0)},
					}},
				}},
				ready.ConditionArgs{JsonPath: pulumi.String(".data.password"), Equals: password},
				ready.ConditionArgs{JsonPath: pulumi.String(".data.source"), Equals: source.Metadata.Uid()},
			},
		})
		return err
	})
}
