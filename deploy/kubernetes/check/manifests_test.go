// Package check decodes the example into Kubernetes' own types, as strictly as an API server does.
package check

import (
	"os"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

func decode(text string) (*core.ConfigMap, *apps.Deployment, *core.Service, error) {
	scheme, types := runtime.NewScheme(), runtime.NewSchemeBuilder(core.AddToScheme, apps.AddToScheme)
	err := types.AddToScheme(scheme)
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	files, deployment, service := &core.ConfigMap{}, &apps.Deployment{}, &core.Service{}
	for i, document := range strings.Split(text, "\n---\n") {
		if err == nil {
			err = runtime.DecodeInto(decoder, []byte(document), []runtime.Object{files, deployment, service}[i])
		}
	}
	return files, deployment, service, err
}

func TestTheManifestsAreValidAndReferToEachOther(t *testing.T) {
	text, err := os.ReadFile("../outbox-router.yaml")
	if err != nil {
		t.Fatal(err)
	}
	files, deployment, service, err := decode(string(text))
	if err != nil {
		t.Fatal(err)
	}
	pod := deployment.Spec.Template
	router := pod.Spec.Containers[0]
	for _, selector := range []labels.Set{deployment.Spec.Selector.MatchLabels, service.Spec.Selector} {
		if len(selector) == 0 || !selector.AsSelector().Matches(labels.Set(pod.Labels)) {
			t.Errorf("%q does not select the pods", selector)
		}
	}
	ports := []string{router.LivenessProbe.HTTPGet.Port.StrVal, router.ReadinessProbe.HTTPGet.Port.StrVal, service.Spec.Ports[0].TargetPort.StrVal}
	if !slices.Equal(slices.Compact(ports), []string{router.Ports[0].Name}) {
		t.Errorf("the probes and the service go to %q", ports)
	}
	if volume := pod.Spec.Volumes[0]; volume.ConfigMap.Name != files.Name || volume.Name != router.VolumeMounts[0].Name {
		t.Error("the configuration is not mounted")
	}
	if _, _, _, err := decode(strings.Replace(string(text), "livenessProbe", "livenessprobe", 1)); err == nil {
		t.Error("a misspelt field passes")
	}
}
