package schemas

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/avro"
	"github.com/outboxrouter/outbox-router/schema/registry"
)

// incompatible words the registry's refusal. Its own reason can be one bare word, so this adds what
// else can be found out.
func (r *registrar) incompatible(ctx context.Context, s *step, messages ...string) Result {
	reason := "incompatible with an earlier version"
	if level, clash, err := Judge(ctx, r.client, s.subject, s.codec); err == nil {
		if reason += " under " + level.String(); clash != "" {
			reason += ": " + clash
		}
	}
	// Confluent repeats the whole of the old schema as one of its messages.
	messages = slices.DeleteFunc(messages, func(message string) bool { return strings.HasPrefix(message, "{oldSchema:") })
	if len(messages) > 0 {
		reason += fmt.Sprintf("; the registry says: %.2000s", strings.Join(messages, "; "))
	}
	return Result{Action: Refused, Reason: reason}
}

// Judge reads a subject's compatibility level and, for an Avro schema, finds the first way in which
// it breaks that level. It finds none in the other types.
func Judge(ctx context.Context, client *sr.Client, subject string, candidate schema.Codec) (level sr.CompatibilityLevel, clash string, err error) {
	setting := client.Compatibility(sr.WithParams(ctx, sr.DefaultToGlobal), subject)[0]
	if setting.Err != nil {
		return 0, "", setting.Err
	}
	registered, err := registry.NewReader(client).Read(ctx, subject, nil)
	if err != nil {
		return 0, "", err
	}
	return setting.Level, firstClash(setting.Level, candidate, registered.Versions), nil
}

func firstClash(level sr.CompatibilityLevel, candidate schema.Codec, versions []schema.Version) string {
	direction, transitive := strings.CutSuffix(level.String(), "_TRANSITIVE")
	if !transitive {
		versions = versions[:min(1, len(versions))]
	}
	next, isAvro := candidate.(*avro.Encoder)
	for _, version := range versions {
		earlier, wasAvro := version.Codec.(*avro.Encoder)
		if !isAvro || !wasAvro {
			continue
		}
		if err := next.CheckReads(earlier); err != nil && (direction == "BACKWARD" || direction == "FULL") {
			return fmt.Sprintf("it cannot read what version %d wrote: %v", version.Number, err)
		}
		if err := earlier.CheckReads(next); err != nil && (direction == "FORWARD" || direction == "FULL") {
			return fmt.Sprintf("version %d cannot read what it writes: %v", version.Number, err)
		}
	}
	return ""
}
