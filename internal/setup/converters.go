package setup

import (
	"cmp"
	"slices"
	"strings"

	"github.com/outboxrouter/outbox-router/router/debezium"
)

// converter gives the class's name without its package, and whether it wraps values in their schemas.
func (m *migration) converter(option string) (class string, withSchemas bool) {
	class = m.take(option)
	class = class[strings.LastIndex(class, ".")+1:]
	return class, class == "JsonConverter" && !strings.EqualFold(m.take(option+".schemas.enable"), "false")
}

func (m *migration) leftToWorker(option, part string) {
	m.change(option, "it is the worker's, which this file does not show, so "+part+"s may change",
		"copy the worker's "+option+" and "+option+".schemas.enable into the file, and run init again with --force")
}

func unwrapped(part string) string {
	return "the router does not wrap a " + part + ` in {"schema": …, "payload": …}`
}

func (m *migration) keyConverter() {
	const moves = ", so keys may move to other partitions"
	switch class, withSchemas := m.converter("key.converter"); {
	case class == "":
		m.leftToWorker("key.converter", "key")
	case withSchemas:
		m.change("key.converter.schemas.enable", unwrapped("key")+moves, drainFirst)
	case class == "JsonConverter":
		m.Route.QuoteKey = true
	case class != "StringConverter":
		m.change("key.converter", "keys are plain text"+moves, drainFirst)
	}
	// With no schema in the record, a numeric would stay base64. EventRouter's own key column is text.
	const option = "decimal.handling.mode"
	if mode := m.old[option]; strings.EqualFold(mode, "precise") || mode == "" && m.Columns["partition_key"] != "" {
		if m.take(option); m.Route.QuoteKey {
			m.change(option, "a key of type numeric is written in digits, not base64"+moves, "nothing, if the key's column has another type; otherwise "+drainFirst)
		}
	}
}

func (m *migration) valueConverter() {
	expands := strings.EqualFold(m.take(m.smt+"table.expand.json.payload"), "true")
	inEnvelope := slices.ContainsFunc(m.Placements, func(text string) bool {
		placement, _ := debezium.ParsePlacement(text)
		return placement.Envelope
	})
	m.PayloadEncoding = string(debezium.Text)
	class, withSchemas := m.converter("value.converter")
	if withSchemas {
		m.change("value.converter.schemas.enable", unwrapped("value"), adaptConsumers)
	}
	switch class {
	case "":
		m.PayloadEncoding = ""
		m.leftToWorker("value.converter", "value")
	case "JsonConverter":
		m.Route.QuotePayload = !expands && m.Registry == ""
		if expands {
			m.lose(m.smt+"table.expand.json.payload", "a value stays as the application wrote it, with the nulls, empty arrays and exact numbers that EventRouter drops or rounds")
		}
	case "StringConverter":
		if expands || inEnvelope {
			m.change("value.converter", "values are JSON, not the text Struct{…}", adaptConsumers)
		}
	case "BinaryDataConverter", "ByteBufferConverter", "ByteArrayConverter":
		m.PayloadEncoding = string(debezium.Base64)
		m.take("binary.handling.mode") // under any other converter it is how consumers get a bytea
	default:
		url := m.take("value.converter.schema.registry.url")
		if first, _, _ := strings.Cut(url, ","); !strings.Contains(url, "@") && !strings.Contains(url, "${") {
			m.Registry = cmp.Or(m.Registry, first)
		}
		m.change("value.converter", "the router registers no schema and infers none; it writes with those in registry.url under each route's subject",
			"register the schemas that the consumers expect, then "+compareRecords)
		return
	}
	if m.Registry != "" {
		m.change("--registry", "values are written in the registry's wire format, unlike the old converter's", "leave it out, or "+adaptConsumers)
	}
}
