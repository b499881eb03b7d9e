package e2e

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/stack"
	"github.com/outboxrouter/outbox-router/e2e/witness"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

func TestTLSAndSCRAMAndACLs(t *testing.T) {
	t.Parallel()
	keyStore := selfSigned(t)
	servers, site := ownStack(t, stack.Options{KeyStore: keyStore})
	p, err := pipeline.New(site, "secure")
	check(t, err)
	cleanUp(t, func(context.Context) error { return p.Close() })
	f := &fixture{Pipeline: p, t: t, stack: servers, orders: witness.NewLedger()}
	check(t, f.Configure(`
delivery: exactly_once
dead_letter: {patience: 1s}
routes: [{topic: orders, schema_file: order.avsc}, {topic: unwritable, subject: none}, {topic: unseen, subject: none}]`))
	check(t, f.CreateDatabase(t.Context()))
	f.setUp()
	f.createRouterAccount("right-password")
	f.commitOrders(orders(200)...)
	logIn := func(authority, password string) {
		check(t, f.Configure(fmt.Sprintf(`kafka: {brokers: [%q], tls: {ca_file: %q, cert_file: %[3]q, key_file: %[3]q},
  sasl: {mechanism: SCRAM-SHA-512, username: router, password: %q}}`, f.SecureBrokers[0], authority, keyStore, password)))
	}

	for _, wrong := range []struct{ authority, password, named string }{
		{selfSigned(t), "right-password", "certificate"},
		{keyStore, "wrong-password", "SASL_AUTHENTICATION_FAILED"},
	} {
		logIn(wrong.authority, wrong.password)
		router := f.launchRouter()
		f.expectWaiting(router, wrong.named)
		f.stopRouter(router)
		if strings.Contains(router.Log(), wrong.password) {
			t.Error("the log shows the password")
		}
		f.expectLetters(nil)
	}

	logIn(keyStore, "right-password")
	router := f.startRouter()
	unwritable, unseen := workload.NewRow("unwritable", "a", "{}"), workload.NewRow("unseen", "b", "{}")
	f.commit(unwritable, unseen)
	f.commitOrders(orders(200)...)
	f.awaitDrained(router)
	check(t, f.auditOrders().Err())
	for id, letter := range f.expectLetters(map[string]string{unwritable.ID: "rejected", unseen.ID: "rejected"}) {
		if why := letter.Header("dlq_error"); !strings.Contains(why, "ACL") || !strings.Contains(why, letter.Header("dlq_target_topic")) {
			t.Errorf("the letter for %s does not name the topic and the fix: %s", id, why)
		}
	}

	f.allow(kadm.NewACLs().Topics(f.Topic("unwritable"), f.Topic("unseen")).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpWrite, kadm.OpDescribeConfigs))
	f.eventually("a replay under the new ACLs", func() error {
		_, err := f.Run(t.Context(), "dlq", "replay", "--all")
		return err
	})
	if got := len(f.read(f.Topic("unwritable"))) + len(f.read(f.Topic("unseen"))); got != 2 {
		t.Errorf("the replay has delivered %d events, want 2", got)
	}
	f.eventually("a clean status", func() error {
		_, err := f.Run(t.Context(), "status")
		return err
	})
	check(t, errors.Join(router.AwaitReady(t.Context()), f.neverRestarted(router)))
	if strings.Contains(router.Log(), "AUTHORIZATION_FAILED") {
		t.Error("the router lacks a right that the manual does not list")
	}
}

// createRouterAccount grants what docs/configuration.md lists and no more, except on two business topics.
func (f *fixture) createRouterAccount(password string) {
	f.t.Helper()
	altered, err := f.admin().AlterUserSCRAMs(f.t.Context(), nil, []kadm.UpsertSCRAM{{User: "router", Mechanism: kadm.ScramSha512, Iterations: 4096, Password: password}})
	check(f.t, errors.Join(err, altered.Error()))
	f.allow(kadm.NewACLs().Topics(f.RawTopic(), "__debezium-heartbeat."+f.Name).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead))
	f.allow(kadm.NewACLs().Topics(f.Topic("orders")).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpWrite, kadm.OpDescribeConfigs))
	f.allow(kadm.NewACLs().Topics(f.DeadLetterTopic()).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead, kadm.OpWrite, kadm.OpDescribeConfigs))
	f.allow(kadm.NewACLs().Groups(f.Group()).ResourcePatternType(kadm.ACLPatternPrefixed).Operations(kadm.OpRead))
	f.allow(kadm.NewACLs().TransactionalIDs(f.Group()).ResourcePatternType(kadm.ACLPatternPrefixed).Operations(kadm.OpWrite))
	f.allow(kadm.NewACLs().Topics(f.Topic("unwritable")).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpDescribe))
}

func (f *fixture) allow(rights *kadm.ACLBuilder) {
	f.t.Helper()
	created, err := f.admin().CreateACLs(f.t.Context(), rights.Allow("User:router"))
	for _, acl := range created {
		err = errors.Join(err, acl.Err)
	}
	check(f.t, err)
}

// selfSigned writes a key and its certificate for 127.0.0.1 to one PEM file.
func selfSigned(t *testing.T) (path string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	path = filepath.Join(t.TempDir(), "key.pem")
	text := append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})...)
	check(t, os.WriteFile(path, text, 0o600))
	return path
}
