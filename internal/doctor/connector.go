package doctor

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/outboxrouter/outbox-router/internal/connect"
)

func connectorChecks() []check {
	return []check{
		{"connector", connectorState, nil},
		{"debezium_version", debeziumVersion, nil},
		{"connector_drift", connectorDrift, reads()},
		{"inline_password", inlinePassword, reads()},
		{"heartbeat", heartbeatInterval, reads("heartbeat.interval.ms")},
		{"null_defaults", nullDefaults, reads("value.converter")},
		{"producer", producer, reads(acks, idempotence, inFlight)},
		badValues("plugin", "plugin.name", "decoderbufs", "pgoutput", Advice, "which ignores the publication and must be installed apart", "decoderbufs"),
		badValues("errors_tolerance", "errors.tolerance", "none", "none", Fail, "so an event that cannot be sent is dropped in silence", "all"),
		badValues("slot_drop", "slot.drop.on.stop", "false", "false", Fail, "so every stop loses the events until the next start", "true"),
		badValues("lsn_flush", "lsn.flush.mode", "connector", "connector", Fail, "so the slot never moves and the WAL grows", "manual"),
		badValues("lsn_flush_source", "flush.lsn.source", "true", "true", Fail, "so the slot never moves and the WAL grows", "false"),
		badValues("offset_mismatch", "offset.mismatch.strategy", "no_validation", "trust_offset", Advice,
			"so a recreated slot leaves a gap without an error", "no_validation", "trust_slot", "trust_greater_lsn"),
		badValues("publication_autocreate", "publication.autocreate.mode", "all_tables", "disabled", Advice,
			"so the connector can create or change the publication in ways that nobody chose", "all_tables", "filtered", "no_tables"),
	}
}

func setInConnector(name, value string) remedy {
	return do("Set %s=%s in the connector: see to it in connect.config, then run `outbox-router connector apply`.", name, value)
}

// badValues is a check that a setting has none of some values.
func badValues(name, setting, byDefault, good string, status Status, effect string, bad ...string) check {
	return check{name, func(f Facts) []Finding {
		if value := f.choice(setting, byDefault); slices.Contains(bad, value) {
			return found(status, setInConnector(setting, good), "%s is %s, %s", setting, value, effect)
		}
		return nil
	}, reads(setting)}
}

func connectorState(f Facts) []Finding {
	health := f.Connect.Health
	switch {
	case f.Connect.Properties == nil:
		return found(Fail, do("Run `outbox-router connector apply`, or correct connect.connector."), "Connect has no connector %s", health.Name)
	case health.Healthy:
		return nil
	case health.State == connect.Unknown:
		return notChecked("%s", health.Problem)
	}
	return found(failIf(health.State == connect.Failed), remedy{}, "connector %s: %s", health.Name, health.Problem)
}

func debeziumVersion(f Facts) []Finding {
	install := do(connect.InstallDebezium)
	switch err := connect.CheckVersion(f.Connect.Version); {
	case f.Connect.Version == "":
		return found(Fail, install, "the worker has no %s", connect.PostgresClass)
	case errors.Is(err, connect.ErrSkipsEvents):
		return found(Fail, install, "%v", err)
	case err != nil:
		return notChecked("%v", err)
	}
	return nil
}

func connectorDrift(f Facts) []Finding {
	if f.Pipeline.Connector == nil {
		return notChecked("`outbox-router connector render` gives no connector to compare with")
	}
	var names []string
	for _, change := range connect.Diff(f.Connect.Properties, f.Pipeline.Connector) {
		if change.Property != "name" {
			names = append(names, change.Property)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return found(Advice, do("Review `outbox-router connector apply --dry-run`; apply it, or keep the differences in connect.config."),
		"the connector differs from the configuration in %s", strings.Join(names, ", "))
}

func inlinePassword(f Facts) (findings []Finding) {
	for _, name := range f.Connect.Properties.InlineSecrets() {
		reference := cmp.Or(f.Pipeline.Pipeline.Connector()[name], "${env:NAME}")
		provide := do("Set %s=%s in the connector. Give the workers that variable, config.providers=env and "+
			"config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider; then change the secret.", name, reference)
		findings = append(findings, found(Fail, provide, "%s holds a secret inline, which Connect shows to anyone who can ask it", name)...)
	}
	return findings
}

func heartbeatInterval(f Facts) []Finding {
	if millis, _ := strconv.Atoi(f.property("heartbeat.interval.ms")); millis > 0 {
		return nil
	}
	return found(Fail, setInConnector("heartbeat.interval.ms", "2000"),
		"the connector sends no heartbeats, so the slot holds WAL while the outbox is idle, and nothing proves that it streams")
}

func nullDefaults(f Facts) []Finding {
	const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"
	setting, good := "value.converter.ignore.default.for.nullables", "true"
	switch f.property("value.converter") {
	case "":
		return found(NotChecked, setInConnector("value.converter", jsonConverter).then("Set value.converter.replace.null.with.default=false with it."),
			"the connector uses the worker's value.converter, whose settings Connect does not show")
	case jsonConverter:
		setting, good = "value.converter.replace.null.with.default", "false"
	}
	if f.choice(setting, "") == good {
		return nil
	}
	return found(Fail, setInConnector(setting, good), "the converter replaces a NULL with the column's default, which the router cannot tell from a real value")
}

const (
	acks        = "producer.override.acks"
	idempotence = "producer.override.enable.idempotence"
	inFlight    = "producer.override.max.in.flight.requests.per.connection"
)

func producer(f Facts) []Finding {
	if value := f.choice(acks, "all"); value != "all" && value != "-1" {
		return found(Fail, setInConnector(acks, "all"), "%s is %s, so a broker's crash loses events", acks, value)
	}
	if f.choice(idempotence, "false") == "true" {
		return nil
	}
	if f.choice(inFlight, "1") != "1" {
		return found(Fail, setInConnector(idempotence, "true"), "several requests are in flight without idempotence, so a retry reorders events")
	}
	return found(Advice, setInConnector(idempotence, "true"), "the connector does not ask for an idempotent producer, so a retry can repeat events")
}
