package config

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// SASL says how to log in to Kafka. An empty Mechanism is no login.
type SASL struct {
	Mechanism string `yaml:"mechanism"`
	Username  string `yaml:"username"`
	Password  Secret `yaml:"password"`

	// OAUTHBEARER takes a token, or gets tokens with client credentials.
	Token        Secret            `yaml:"token"`
	TokenURL     string            `yaml:"token_url"`
	ClientID     string            `yaml:"client_id"`
	ClientSecret Secret            `yaml:"client_secret"`
	Scopes       []string          `yaml:"scopes"`
	Extensions   map[string]string `yaml:"extensions"`
}

// The values of kafka.sasl.mechanism.
const (
	saslPlain    = "PLAIN"
	saslScram256 = "SCRAM-SHA-256"
	saslScram512 = "SCRAM-SHA-512"
	saslOAuth    = "OAUTHBEARER"
)

func (s *SASL) check(r *report) {
	const section = "kafka.sasl"
	if !r.has(section) {
		return
	}
	require := func(key string, given bool) {
		if !given && !r.failed[section+"."+key] {
			r.addf(section+"."+key, "required for %s", s.Mechanism)
		}
	}
	switch s.Mechanism = strings.ToUpper(strings.ReplaceAll(s.Mechanism, "_", "-")); {
	case s.Mechanism == saslPlain || s.Mechanism == saslScram256 || s.Mechanism == saslScram512:
		require("username", s.Username != "")
		require("password", s.Password != "")
	case s.Mechanism != saslOAuth:
		r.addf(section+".mechanism", "use one of %s, %s, %s and %s", saslPlain, saslScram256, saslScram512, saslOAuth)
	case (s.Token == "") == (s.TokenURL == ""):
		r.addf(section, "OAUTHBEARER needs either token, or token_url with client_id and client_secret")
	case s.TokenURL != "":
		require("client_id", s.ClientID != "")
		require("client_secret", s.ClientSecret != "")
		if parsed, err := url.Parse(s.TokenURL); err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.User != nil {
			r.addf(section+".token_url", "expected an https URL with no credentials in it")
		}
	}
}

func (s SASL) mechanism() sasl.Mechanism {
	switch s.Mechanism {
	case saslPlain:
		return plain.Auth{User: s.Username, Pass: s.Password.Reveal()}.AsMechanism()
	case saslScram256:
		return scram.Auth{User: s.Username, Pass: s.Password.Reveal()}.AsSha256Mechanism()
	case saslScram512:
		return scram.Auth{User: s.Username, Pass: s.Password.Reveal()}.AsSha512Mechanism()
	}
	tokens := oauth2.StaticTokenSource(&oauth2.Token{AccessToken: s.Token.Reveal()})
	if s.TokenURL != "" {
		credentials := clientcredentials.Config{ClientID: s.ClientID, ClientSecret: s.ClientSecret.Reveal(), TokenURL: s.TokenURL, Scopes: s.Scopes}
		tokens = credentials.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: httpTimeout}))
	}
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		token, err := tokens.Token()
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // its text holds the response's body
			return oauth.Auth{}, fmt.Errorf("kafka.sasl.token_url refuses client %q with HTTP %d %s; check client_id, client_secret and scopes",
				s.ClientID, refusal.Response.StatusCode, refusal.ErrorCode)
		}
		if err != nil {
			return oauth.Auth{}, fmt.Errorf("kafka.sasl.token_url gives no token: %w", err)
		}
		return oauth.Auth{Token: token.AccessToken, Extensions: s.Extensions}, nil
	})
}
