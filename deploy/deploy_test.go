// Package deploy_test loads the configurations that the deployment examples hold.
package deploy_test

import (
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/outboxrouter/outbox-router/internal/config"
)

type variable struct{ Name string }

// manifests is the part of all the documents that must agree with the configuration.
type manifests struct {
	Data map[string]string
	Spec struct {
		Template struct {
			Spec struct {
				Grace      int `yaml:"terminationGracePeriodSeconds"`
				Containers []struct {
					Env   []variable
					Ports []struct {
						Number int `yaml:"containerPort"`
					}
				}
			}
		}
	}
}

func TestTheKubernetesExampleFitsItsConfiguration(t *testing.T) {
	file, err := os.Open("kubernetes/outbox-router.yaml")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var all manifests
	for documents := yaml.NewDecoder(file); err == nil; {
		err = documents.Decode(&all)
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	pod := all.Spec.Template.Spec
	cfg, err := config.Parse([]byte(all.Data[config.DefaultFile]), func(name string) (string, bool) {
		return "p@ss/word", slices.Contains(pod.Containers[0].Env, variable{name})
	})
	if err != nil {
		t.Fatal(err)
	}
	if grace := time.Duration(pod.Grace) * time.Second; grace <= cfg.ShutdownTimeout {
		t.Errorf("a grace period of %s cuts short a shutdown of %s", grace, cfg.ShutdownTimeout)
	}
	if probed := ":" + strconv.Itoa(pod.Containers[0].Ports[0].Number); cfg.HTTP.Listen != probed {
		t.Errorf("the router listens on %s, and the probes go to %s", cfg.HTTP.Listen, probed)
	}
}

func TestTheComposeFilesConfigurationLoads(t *testing.T) {
	_, err := config.Load("compose/router/outbox-router.yaml", func(name string) (string, bool) {
		return "postgres://outbox_router:router@postgres:5432/outbox", name == "DATABASE_URL"
	})
	if err != nil {
		t.Error(err)
	}
}
