package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/outboxrouter/outbox-router/e2e/kept"
	"github.com/outboxrouter/outbox-router/e2e/witness"
)

func read(ctx context.Context, root, topic string) error {
	state, err := kept.Find(root)
	if err != nil {
		return err
	}
	if !state.Ready {
		return kept.ErrNone
	}
	cluster := witness.Connect(state.Endpoints.Brokers)
	defer cluster.Close()
	topics, err := cluster.Topics(ctx)
	if err != nil {
		return err
	}
	if !slices.Contains(topics, topic) {
		return fmt.Errorf("there is no topic %q; there are %q", topic, topics)
	}
	registry, err := sr.NewClient(sr.URLs(state.Endpoints.RegistryURL))
	if err != nil {
		return err
	}
	count := 0
	err = cluster.Scan(ctx, topic, func(r witness.Record) error {
		count++
		fmt.Printf("partition %d, offset %d, key %q\n", r.Partition, r.Offset, r.Key)
		for _, header := range r.Headers {
			fmt.Printf("  %s: %s\n", printable(header.Key), printable(string(header.Value)))
		}
		value, err := asJSON(ctx, registry, r.Value)
		fmt.Printf("  %s\n\n", printable(string(value)))
		return err
	})
	fmt.Printf("records in %s: %d\n", topic, count)
	return err
}

// asJSON decodes a registry-framed Avro value, and leaves any other as it is.
func asJSON(ctx context.Context, registry *sr.Client, value []byte) ([]byte, error) {
	id, body, err := new(sr.ConfluentHeader).DecodeID(value)
	if err != nil {
		return value, nil //nolint:nilerr // it is not framed
	}
	schema, err := registry.SchemaByID(ctx, id)
	if err != nil || schema.Type != sr.TypeAvro {
		return body, err
	}
	codec, err := goavro.NewCodecForStandardJSONFull(schema.Schema)
	if err != nil {
		return nil, err
	}
	native, _, err := codec.NativeFromBinary(body)
	if err != nil {
		return nil, err
	}
	return codec.TextualFromNative(nil, native)
}

// printable quotes text that could steer a terminal.
func printable(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}
