package config

import (
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/internal/connect"
)

const (
	clientName      = "outbox-router"
	registryTimeout = 10 * time.Second
)

// ClientOptions are the connection settings of every Kafka client.
func (k Kafka) ClientOptions() []kgo.Opt {
	return []kgo.Opt{kgo.SeedBrokers(k.Brokers...), kgo.ClientID(clientName)}
}

// ClientOptions are the connection settings of every registry client.
func (r Registry) ClientOptions() []sr.ClientOpt {
	options := []sr.ClientOpt{
		sr.URLs(r.URL),
		sr.UserAgent(clientName),
		sr.HTTPClient(&http.Client{Timeout: registryTimeout}),
	}
	switch {
	case r.Token != "":
		options = append(options, sr.BearerToken(r.Token.Reveal()))
	case r.Username != "":
		options = append(options, sr.BasicAuth(r.Username, r.Password.Reveal()))
	}
	return options
}

// Client manages the pipeline's connector.
func (c Connect) Client() connect.Client {
	return connect.Client{URL: c.URL, Username: c.Username, Password: c.Password.Reveal(), Connector: c.Connector}
}
