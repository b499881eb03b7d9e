package app_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// serveTLS starts an HTTPS server, and writes its certificate and key to one file.
func (r *rig) serveTLS(handler http.Handler) (server *httptest.Server, pemFile string) {
	server = httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	r.Cleanup(server.Close)
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	r.must(err)
	pemFile = filepath.Join(r.TempDir(), "identity.pem")
	r.must(os.WriteFile(pemFile, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	return server, pemFile
}

func (r *rig) guardedBroker(options ...kfake.Opt) *kfake.Cluster {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(1, rawTopic, "audit"))...)
	r.must(err)
	r.Cleanup(cluster.Close)
	r.must(cluster.CreateTopic(letterTopic, 1, map[string]string{"cleanup.policy": "compact"}))
	return cluster
}

// expectAccess starts a router, which must become ready or else name the refusal, and never a secret.
func (r *rig) expectAccess(refusal, settings string) {
	r.Helper()
	in := r.startWith(r.parse("http: {listen: '127.0.0.1:0'}\n" + settings))
	if refusal == "" {
		in.awaitReady()
	} else {
		in.awaitUnready(refusal)
	}
	in.stop()
	if strings.Contains(in.logged(), "hunter") {
		r.Errorf("a secret was logged:\n%s", in.logged())
	}
}

const auditRoute = "routes: [{topic: audit, subject: none}]\n"

func TestKafkaOverMutualTLS(t *testing.T) {
	r := bareRig(t)
	server, identity := r.serveTLS(http.NotFoundHandler())
	broker := r.guardedBroker(kfake.TLS(&tls.Config{Certificates: server.TLS.Certificates, ClientAuth: tls.RequireAnyClientCert})).ListenAddrs()[0]
	for settings, refusal := range map[string]string{
		"{ca_file: PEM, cert_file: PEM, key_file: PEM}": "",
		"{cert_file: PEM, key_file: PEM}":               "kafka.tls.ca_file",
		"{ca_file: PEM}":                                "kafka.tls",
		"{enabled: false}":                              "kafka.tls",
	} {
		r.expectAccess(refusal, fmt.Sprintf("kafka: {brokers: [%q], tls: %s}\n", broker, strings.ReplaceAll(settings, "PEM", identity))+auditRoute)
	}
}

func TestKafkaLogins(t *testing.T) {
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			r := bareRig(t)
			broker := r.guardedBroker(kfake.EnableSASL(), kfake.Superuser(mechanism, "router", "hunter2")).ListenAddrs()[0]
			for password, refusal := range map[string]string{"hunter2": "", "hunter3": "kafka.sasl"} {
				r.expectAccess(refusal, fmt.Sprintf("kafka: {brokers: [%q], sasl: {mechanism: %s, username: router, password: %s}}\n", broker, mechanism, password)+auditRoute)
			}
		})
	}
}

func TestKafkaLoginWithClientCredentials(t *testing.T) {
	r := bareRig(t)
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if _, secret, _ := request.BasicAuth(); secret != "hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error":"invalid_client","error_description":"hunter3 is wrong"}`)
			return
		}
		fmt.Fprint(w, `{"access_token":"hunter-token","token_type":"bearer"}`)
	}))
	t.Cleanup(issuer.Close)
	// kfake has no OAUTHBEARER of its own, so the test plays the broker's two steps.
	cluster := r.guardedBroker()
	cluster.ControlKey(int16(kmsg.SASLHandshake), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return request.ResponseKind(), nil, true
	})
	cluster.ControlKey(int16(kmsg.SASLAuthenticate), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		if !strings.Contains(string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes), "auth=Bearer hunter-token\x01") {
			response.ErrorCode = 58
		}
		return response, nil, true
	})
	for settings, refusal := range map[string]string{
		"token: hunter-token": "", "token: hunter-stale": "refuse our login",
		"token_url: '" + issuer.URL + "', client_id: router, client_secret: hunter2": "",
		"token_url: '" + issuer.URL + "', client_id: router, client_secret: hunter3": "HTTP 401 invalid_client",
	} {
		r.expectAccess(refusal, fmt.Sprintf("kafka: {brokers: [%q], sasl: {mechanism: OAUTHBEARER, %s}}\n", cluster.ListenAddrs()[0], settings)+auditRoute)
	}
}

func TestRegistryOverTLSWithCredentials(t *testing.T) {
	r := newRig(t)
	server, identity := r.serveTLS(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, password, _ := request.BasicAuth(); password != "hunter2" && request.Header.Get("Authorization") != "Bearer hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.Registry.Handler().ServeHTTP(w, request)
	}))
	trust := ", tls: {ca_file: " + identity + "}"
	for settings, refusal := range map[string]string{
		"username: router, password: hunter2" + trust: "", "token: hunter2" + trust: "",
		"token: hunter3" + trust: "refuses our credentials", "token: hunter2": "unknown authority",
	} {
		r.expectAccess(refusal, fmt.Sprintf("kafka: {brokers: [%q]}\nregistry: {url: %q, %s}\n", r.Broker(), server.URL, settings)+usualRoutes)
	}
}
