// Deploys a release that waits for approval: shows the wait, catches its timeout, approves, and resumes.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os/exec"
	"strings"

	"example.com/pulumi-ready/sdk/go/ready"
	"example.com/pulumi-ready/sdk/go/ready/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/events"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func program(ctx *pulumi.Context) error {
	_, err := kubernetes.NewCustomResource(ctx, "release", &kubernetes.CustomResourceArgs{
		ApiVersion: pulumi.String("v1"),
		Kind:       pulumi.String("ConfigMap"),
		Metadata:   kubernetes.ObjectMetaArgs{Name: pulumi.String("release")},
		ReadyConditions: ready.ConditionArray{
			ready.ConditionArgs{JsonPath: pulumi.String(".data.approved"), Equals: pulumi.Bool(true)},
		},
		ReadyTimeout: pulumi.String("3s"),
	})
	return err
}

func up(ctx context.Context, stack auto.Stack) (auto.UpResult, error) {
	progress := make(chan events.EngineEvent)
	go func() {
		for event := range progress {
			if event.DiagnosticEvent != nil && event.DiagnosticEvent.Ephemeral {
				fmt.Println("progress:", strings.TrimSpace(event.DiagnosticEvent.Message))
			}
		}
	}()
	return stack.Up(ctx, optup.EventStreams(progress), optup.Color("never"))
}

func unmetConditions(ctx context.Context, stack auto.Stack) ([]string, error) {
	exported, err := stack.Export(ctx)
	if err != nil {
		return nil, err
	}
	var state apitype.DeploymentV3
	err = json.Unmarshal(exported.Deployment, &state)
	var unmet []string
	for _, resource := range state.Resources {
		unmet = append(unmet, resource.InitErrors...)
	}
	return unmet, err
}

func run(ctx context.Context) error {
	stack, err := auto.UpsertStackInlineSource(ctx, "dev", "approval", program)
	if err != nil {
		return err
	}
	if _, failure := up(ctx, stack); failure != nil {
		unmet, err := unmetConditions(ctx, stack)
		if len(unmet) == 0 {
			return errors.Join(failure, err)
		}
		fmt.Println("not ready:", strings.Join(unmet, "\n"))
		approval := `{"data": {"approved": "true"}}`
		if err := exec.Command("kubectl", "patch", "configmap", "release", "--patch", approval).Run(); err != nil {
			return err
		}
		resumed, err := up(ctx, stack)
		if err != nil {
			return err
		}
		fmt.Println("resumed:", resumed.Summary.Result)
	}
	destroyed, err := stack.Destroy(ctx)
	if err != nil {
		return err
	}
	fmt.Println("destroyed:", destroyed.Summary.Result)
	return nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
