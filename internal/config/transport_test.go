package config

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/outboxrouter/outbox-router/schema/registry"
)

func TestTheRegistrysTLSFilesServeThroughAProxyToo(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		tunnels.Add(1)
		far, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Error(err)
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	}))
	defer proxy.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, through := range []*url.URL{nil, {Scheme: "http", Host: proxy.Listener.Addr().String()}} {
		for caFile, want := range map[string]string{authority: "<nil>", "": "registry.tls.ca_file"} {
			client := http.Client{Transport: TLS{Enabled: true, CAFile: caFile}.transport(http.ProxyURL(through))}
			response, err := client.Get(server.URL)
			if err == nil {
				response.Body.Close()
			}
			if got := fmt.Sprint(registry.Explain(err)); !strings.Contains(got, want) {
				t.Errorf("through %v: got %s, want %s", through, got, want)
			}
		}
	}
	if tunnels.Load() != 2 {
		t.Errorf("the proxy made %d tunnels, want 2", tunnels.Load())
	}
}
