package main

import (
	"example.com/pulumi-ready/sdk/go/ready"
	"example.com/pulumi-ready/sdk/go/ready/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		path := config.Require(ctx, "kubeconfigPath")
		node, err := ready.NewHost(ctx, "node", &ready.HostArgs{
			Connection: ready.ConnectionArgs{
				Host:       pulumi.String(config.Require(ctx, "host")),
				Port:       pulumi.Int(config.RequireInt(ctx, "port")),
				PrivateKey: config.RequireSecret(ctx, "privateKey"),
			},
			ReadyConditions: ready.ConditionArray{
				ready.ConditionArgs{Command: pulumi.ToStringArray([]string{"test", "-s", path})},
			},
			Read: pulumi.StringMap{"kubeconfig": pulumi.String(path)},
		})
		if err != nil {
			return err
		}
		cluster, err := kubernetes.NewWaitForCluster(ctx, "cluster", &kubernetes.WaitForClusterArgs{
			Kubeconfig: node.Files.MapIndex(pulumi.String("kubeconfig")),
			Can: kubernetes.PermissionArray{
				kubernetes.PermissionArgs{Verb: pulumi.String("create"), Resource: pulumi.String("namespaces")},
			},
		})
		if err != nil {
			return err
		}
		database, err := ready.NewUntil(ctx, "database", &ready.UntilArgs{
			Function:        pulumi.String("cloud:index/getThing:getThing"),
			Args:            pulumi.Map{"name": pulumi.String("database")},
			ReadyConditions: ready.ConditionArray{ready.ConditionArgs{Status: pulumi.String("available")}},
			Reveal:          pulumi.ToStringArray([]string{"address"}),
		})
		if err != nil {
			return err
		}
		agent, err := ready.NewCommand(ctx, "agent", &ready.CommandArgs{
			Command: pulumi.ToStringArray([]string{"cat", "agent.json"}),
			ReadyConditions: ready.ConditionArray{
				ready.ConditionArgs{JsonPath: pulumi.String(".status.json.Status"), Equals: pulumi.String("connected")},
			},
		})
		if err != nil {
			return err
		}
		ctx.Export("cluster", cluster.Status)
		ctx.Export("database", database.Revealed)
		ctx.Export("agent", agent.Status)
		return nil
	})
}
