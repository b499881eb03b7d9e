package config

import (
	"net/http"
	"net/url"
)

func (t TLS) transport(proxy func(*http.Request) (*url.URL, error)) http.RoundTripper {
	pooled := http.DefaultTransport.(*http.Transport).Clone()
	pooled.Proxy = proxy
	pooled.MaxIdleConnsPerHost = 16 // as many as the registry's client has requests in flight
	if !t.Enabled {
		return pooled
	}
	pooled.DialTLSContext = t.dial
	return tlsTransport{t, pooled}
}

// A tlsTransport reads the TLS files for each connection. Through a proxy, net/http passes over the
// dialer that does so, and takes only fixed settings; each such request gets a connection of its own.
type tlsTransport struct {
	files  TLS
	pooled *http.Transport
}

func (t tlsTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if proxy, err := t.pooled.Proxy(request); err != nil || proxy == nil {
		return t.pooled.RoundTrip(request)
	}
	config, err := t.files.load()
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	return (&http.Transport{Proxy: t.pooled.Proxy, TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
}
