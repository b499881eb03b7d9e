package scan

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Explain adds the next step to the failure of a request to the brokers.
func Explain(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	network, _ := errors.AsType[*net.OpError](err)
	refusal, refused := errors.AsType[*kerr.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return fmt.Errorf("the brokers refuse our login; check kafka.sasl: %w", err)
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.GroupAuthorizationFailed):
		return fmt.Errorf("our Kafka login lacks the right; grant what docs/configuration.md#security lists: %w", err)
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return fmt.Errorf("the brokers do not know the topic; check its name, or create it with `outbox-router topics apply`: %w", err)
	case refused && refusal.Retriable:
		return fmt.Errorf("the brokers are in trouble; check that all are up, with their replicas in sync: %w", err)
	case refused:
		return fmt.Errorf("the brokers refuse the request; their log has the cause: %w", err)
	case untrusted:
		return fmt.Errorf("we do not trust the brokers' certificate; check kafka.tls.ca_file: %w", err)
	case network != nil && network.Op == "remote error":
		return fmt.Errorf("the brokers refuse our certificate; check kafka.tls.cert_file: %w", err)
	case notTLS || hungUp || errors.Is(err, io.EOF):
		return fmt.Errorf("the brokers hang up on us; check kafka.tls and kafka.sasl: %w", err)
	}
	return fmt.Errorf("the brokers do not answer; check kafka.brokers: %w", err)
}
