package scan

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Explain says which setting to check when the brokers give no answer to a request.
func Explain(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return fmt.Errorf("the brokers refuse our login; check kafka.sasl: %w", err)
	case untrusted:
		return fmt.Errorf("we do not trust the brokers' certificate; check kafka.tls.ca_file: %w", err)
	case network != nil && network.Op == "remote error":
		return fmt.Errorf("the brokers refuse our certificate; check kafka.tls.cert_file: %w", err)
	case notTLS || hungUp || errors.Is(err, io.EOF):
		return fmt.Errorf("the brokers hang up on us; check kafka.tls and kafka.sasl: %w", err)
	}
	return fmt.Errorf("the brokers do not answer; check kafka.brokers: %w", err)
}
