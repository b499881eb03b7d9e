package config

import (
	"net"
	"net/url"
	"strconv"
	"strings"
)

// checkAddresses also brings each address to its plain form. No message quotes one, since any of
// them may hold a password.
func (c *Config) checkAddresses(r *report, folder string) {
	c.Kafka.splitBrokers(r)
	c.Kafka.TLS.check(r, "kafka.tls", folder)
	c.Kafka.SASL.check(r)
	c.Registry.TLS.check(r, "registry.tls", folder)
	if !isHostPort(c.HTTP.Listen) {
		r.addf("http.listen", "expected host:port, such as 127.0.0.1:9464, or :9464 for all addresses")
	}
	r.endpoint("registry", &c.Registry.URL, &c.Registry.Username, &c.Registry.Password)
	r.endpoint("connect", &c.Connect.URL, &c.Connect.Username, &c.Connect.Password)
	if c.Registry.TLS.Enabled && strings.HasPrefix(c.Registry.URL, "http:") {
		r.addf("registry.tls", "needs a registry.url that starts with https")
	}
	if c.Registry.Token != "" && c.Registry.Username != "" {
		r.addf("registry.token", "give a token, or a username and password, not both")
	}
	if c.Database.URL != "" {
		if _, err := ParseDatabaseURL(c.Database.URL); err != nil {
			r.addf("database.url", "%v", err)
		}
	}
}

// splitBrokers takes the comma-separated form that other Kafka tools and variables use.
func (k *Kafka) splitBrokers(r *report) {
	if len(k.Brokers) == 0 {
		r.addf("kafka.brokers", "required; for example [localhost:9092]")
	}
	var brokers []string
	for i, entry := range k.Brokers {
		for broker := range strings.SplitSeq(entry, ",") {
			broker = strings.TrimSpace(broker)
			if !isHostPort(broker) || strings.HasPrefix(broker, ":") {
				r.addf(element("kafka.brokers", i), "expected host:port, such as localhost:9092")
			}
			brokers = append(brokers, broker)
		}
	}
	k.Brokers = brokers
}

func isHostPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil || strings.ContainsAny(host, "/@ ") {
		return false
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return err == nil
}

// endpoint checks an HTTP service's settings, and moves credentials out of its URL.
func (r *report) endpoint(section string, address, username *string, password *Secret) {
	if *address == "" {
		return
	}
	parsed, err := url.Parse(strings.TrimSpace(*address))
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" ||
		parsed.RawQuery != "" || parsed.Fragment != "" || strings.Contains(parsed.Path, "@") {
		r.addf(section+".url", "expected http://host:port or https://host:port, with an optional path")
		return
	}
	if parsed.User != nil {
		if *username != "" || *password != "" {
			r.addf(section+".url", "holds credentials, and so do username and password; keep one pair")
		}
		inURL, _ := parsed.User.Password()
		*username, *password, parsed.User = parsed.User.Username(), Secret(inURL), nil
	}
	if *password != "" && *username == "" && !r.failed[section+".username"] {
		r.addf(section+".password", "needs a username")
	}
	*address = strings.TrimRight(parsed.String(), "/")
}
