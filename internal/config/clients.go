package config

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/internal/connect"
)

const (
	clientName  = "outbox-router"
	httpTimeout = 10 * time.Second
	dialTimeout = 10 * time.Second
)

// ClientOptions are the connection settings of every Kafka client.
func (k Kafka) ClientOptions() []kgo.Opt {
	options := []kgo.Opt{
		kgo.SeedBrokers(k.Brokers...), kgo.ClientID(clientName),
		kgo.DisableClientMetrics(), // closing would wait a second for a last push
	}
	if k.TLS.Enabled {
		options = append(options, kgo.Dialer(k.TLS.dial))
	}
	if k.SASL.Mechanism != "" {
		options = append(options, kgo.SASL(k.SASL.mechanism()))
	}
	return options
}

// Impatient makes a client that reports give up early, with the cause rather than a timeout.
func Impatient() kgo.Opt { return kgo.RetryTimeout(2 * time.Second) }

// ClientOptions are the connection settings of every registry client.
func (r Registry) ClientOptions() []sr.ClientOpt {
	client := &http.Client{Timeout: httpTimeout, Transport: r.TLS.transport(http.ProxyFromEnvironment)}
	options := []sr.ClientOpt{sr.URLs(r.URL), sr.UserAgent(clientName), sr.HTTPClient(client)}
	switch {
	case r.Token != "":
		options = append(options, sr.BearerToken(r.Token.Reveal()))
	case r.Username != "":
		options = append(options, sr.BasicAuth(r.Username, r.Password.Reveal()))
	}
	return options
}

func (t TLS) dial(ctx context.Context, network, address string) (net.Conn, error) {
	config, err := t.load()
	if err != nil {
		return nil, err
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: config}
	return dialer.DialContext(ctx, network, address)
}

// Client manages the pipeline's connector.
func (c Connect) Client() connect.Client {
	return connect.Client{URL: c.URL, Username: c.Username, Password: c.Password.Reveal(), Connector: c.Connector}
}
