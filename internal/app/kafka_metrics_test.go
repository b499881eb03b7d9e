package app

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

func TestARefusedLoginIsCountedApart(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser("PLAIN", "router", "right"))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	// Kafka answers a wrong password with this code; kfake only hangs up.
	cluster.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		return response, nil, true
	})
	registry := prometheus.NewRegistry()
	options, err := countKafkaTrouble(registry)
	if err != nil {
		t.Fatal(err)
	}
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.SASL(plain.Auth{User: "router", Pass: "wrong"}.AsMechanism()))...)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	refusal := client.Ping(t.Context())

	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var results []string
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == "kafka_connections_total" && series.GetCounter().GetValue() > 0 {
				results = append(results, series.GetLabel()[0].GetValue())
			}
		}
	}
	if strings.Join(results, " ") != "unauthenticated" {
		t.Errorf("%v was counted as %q", refusal, results)
	}
}
