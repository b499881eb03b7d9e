package setup

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/connect"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

const eventRouter = "io.debezium.transforms.outbox.EventRouter"

// A Loss is an option of the old connector that the new files do not reproduce.
type Loss struct {
	Option string `json:"option"`
	Why    string `json:"why"`
	Settle string `json:"settle,omitempty"` // what to do first; set only if consumers may get other records
}

// ChangesRecords reports whether the cut-over is unsafe until the loss is settled.
func (l Loss) ChangesRecords() bool { return l.Settle != "" }

// ParseConnector reads a connector as Connect's API takes or gives it: a flat map, or a name and a config.
func ParseConnector(text []byte) (connect.Properties, error) {
	var members map[string]jsontext.Value
	if err := json.Unmarshal(text, &members); err != nil {
		// The library's message may quote a password.
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			line := 1 + strings.Count(string(text[:min(int(syntax.ByteOffset), len(text))]), "\n")
			return nil, fmt.Errorf("line %d is not well-formed JSON in UTF-8, or repeats a name; give the output of GET /connectors/NAME", line)
		}
		return nil, errors.New("it is not a JSON object; give the output of GET /connectors/NAME")
	}
	if inner := members["config"]; inner.Kind() == '{' {
		maps.DeleteFunc(members, func(name string, _ jsontext.Value) bool { return name != "name" })
		if err := json.Unmarshal(inner, &members); err != nil {
			return nil, err
		}
	}
	properties := connect.Properties{}
	for name, value := range members {
		if value.Kind() == '"' {
			value, _ = jsontext.AppendUnquote(nil, value) // Unmarshal has checked it
		} else if value.Kind() == 'n' {
			continue
		}
		properties[name] = strings.TrimSpace(string(value))
	}
	return properties, nil
}

// migration takes options out of the old connector as it deals with them.
type migration struct {
	*Answers
	old    connect.Properties
	smt    string // the prefix of EventRouter's options
	losses []Loss
}

func (m *migration) take(name string) string {
	value := m.old[name]
	delete(m.old, name)
	return value
}

func (m *migration) lose(option, why string) { m.change(option, why, "") }

func (m *migration) change(option, why, settle string) {
	m.losses = append(m.losses, Loss{option, why, settle})
}

// The ways to settle a change that several options share.
const (
	adaptConsumers = "make the consumers take both forms first"
	drainFirst     = adaptConsumers + ", and pause the writers until the consumers have caught up, so that no key's events overtake each other"
	compareRecords = "compare what `outbox-router route` gives for some rows with the records on the topics"
)

// Replace completes the answers so that the pipeline takes over from a connector with EventRouter:
// under its name, slot and prefix, which keeps its offsets. A Table or Topics that are set stay.
func (a *Answers) Replace(old connect.Properties) error {
	m := &migration{Answers: a, old: maps.Clone(old)}
	if class := m.take("connector.class"); class != connect.PostgresClass && class != "PostgresConnector" {
		return fmt.Errorf("its connector.class is %q; only Debezium's PostgreSQL connector can be replaced", class)
	}
	for alias := range strings.SplitSeq(m.take("transforms"), ",") {
		switch prefix := "transforms." + strings.TrimSpace(alias) + "."; {
		case m.smt == "" && m.old[prefix+"type"] == eventRouter:
			m.smt = prefix
		case alias != "":
			m.change(prefix+"type", "this transform is dropped, so whatever it masks, filters, renames or reroutes goes out as the row has it",
				"have the application or the routes do its work")
		}
	}
	if m.smt == "" {
		return errors.New("its transforms do not include " + eventRouter + "; for another connector, run init with --database")
	}
	a.Layout, a.Columns, a.ConnectConfig = "eventrouter", map[string]string{}, map[string]string{}
	if err := m.source(); err != nil {
		return err
	}
	m.columns()
	m.topics()
	m.placements()
	m.keyConverter()
	m.valueConverter()
	m.rest()
	a.Losses = m.losses
	return nil
}

var oneTable = regexp.MustCompile(`^\w+\.\w+$`)

func (m *migration) source() error {
	captured := strings.ReplaceAll(m.take("table.include.list"), `\.`, ".")
	if m.Table == "" && !oneTable.MatchString(captured) {
		return errors.New("its table.include.list does not name exactly one table; name the outbox with --table")
	}
	if m.Table = cmp.Or(m.Table, captured); captured != m.Table && captured != "public."+m.Table {
		m.change("table.include.list", "the new connector captures only "+m.Table+", so the topics of any other table fall silent", "give those tables a connector of their own")
	}
	if m.Connector = m.take("name"); m.Connector == "" {
		m.change("name", "the file has none, and under another name the connector finds no offsets and sends the table again", "set connect.connector to the old connector's name")
	}
	m.Slot, m.Publication = cmp.Or(m.take("slot.name"), "debezium"), cmp.Or(m.take("publication.name"), "dbz_publication")
	m.ConnectConfig["topic.prefix"] = cmp.Or(m.take("topic.prefix"), m.take("database.server.name"))
	m.ConnectConfig["plugin.name"] = cmp.Or(m.take("plugin.name"), "decoderbufs") // a slot keeps its plug-in
	m.ConnectConfig["skipped.operations"] = "u,d,t"                               // the old publication may carry them
	if m.old["column.include.list"] != "" {
		m.ConnectConfig["column.exclude.list"] = "" // Debezium refuses to have both
	}
	return nil
}

func (m *migration) columns() {
	defaults := debezium.EventRouter().Columns
	for _, c := range []struct{ option, part, usual string }{
		{"table.field.event.id", "id", defaults.ID},
		{"table.field.event.key", "partition_key", defaults.PartitionKey},
		{"table.field.event.type", "event_type", defaults.EventType},
		{"table.field.event.payload", "payload", defaults.Payload},
		{"table.field.event.timestamp", "created_at", defaults.CreatedAt},
		{"route.by.field", "topic", defaults.Topic},
		{"tracing.span.context.field", "tracing", defaults.Tracing},
	} {
		if column := m.take(m.smt + c.option); column != "" && column != c.usual {
			m.Columns[c.part] = column
		}
	}
	if m.Columns["created_at"] != "" {
		m.lose(m.smt+"table.field.event.timestamp", "a record's timestamp is the time of sending; the column goes into the event_time header")
	}
	m.Route.Tombstones = strings.EqualFold(m.take(m.smt+"route.tombstone.on.empty.payload"), "true")
}

var wholeValue = regexp.MustCompile(`^\^?\((?:\?<(\w+)>)?\.[*+]\)\$?$`)

func (m *migration) topics() {
	pattern := cmp.Or(m.take(m.smt+"route.topic.regex"), "(?<routedByValue>.*)")
	replacement := cmp.Or(m.take(m.smt+"route.topic.replacement"), "outbox.event.${routedByValue}")
	template := debezium.TopicPlaceholder
	if group := wholeValue.FindStringSubmatch(pattern); group != nil {
		template = strings.NewReplacer("${"+group[1]+"}", template, "$1", template, "$0", template).Replace(replacement)
	} else {
		m.change(m.smt+"route.topic.regex", "a topic is the whole column within fixed text, so events may go to other topics", "set source.topic_template and the routes by hand")
	}
	if template != debezium.EventRouter().TopicTemplate {
		m.TopicTemplate = template
	}
	if len(m.Topics) == 0 {
		m.Topics = []string{strings.Replace(template, debezium.TopicPlaceholder, "*", 1)}
	}
}

func (m *migration) placements() {
	option := m.smt + "table.fields.additional.placement"
	ownHeaders := map[string]string{
		router.EventRouterID: "id", event.HeaderID: "id", event.HeaderType: "event_type", event.HeaderVersion: "event_version",
		event.HeaderAggregateType: "aggregate_type", event.HeaderAggregateID: "aggregate_id",
	}
	for text := range strings.SplitSeq(m.take(option), ",") {
		placement, err := debezium.ParsePlacement(text)
		switch part := ownHeaders[placement.Name]; {
		case strings.TrimSpace(text) == "":
		case err != nil:
			m.change(option, strings.TrimSpace(text)+": "+err.Error(), drainFirst)
		case placement.Envelope || part == "" && !event.Reserved(placement.Name):
			m.Placements = append(m.Placements, strings.TrimSpace(text))
		case part != "" && part != "id":
			m.Columns[part] = placement.Column // the router sets that header itself
		case part == "" || placement.Column != cmp.Or(m.Columns["id"], "id"):
			m.lose(option, strings.TrimSpace(text)+": the router sets a header of that name itself")
		}
	}
}

// rest carries over what concerns the database and the worker, and names what is left.
func (m *migration) rest() {
	harmless := regexp.MustCompile(`^(tasks\.max|tombstones\.on\.delete|skipped\.operations|publication\.autocreate\.mode|predicates(\..*)?|` +
		`(key|value)\.converter\.(schemas\.enable|delegate\..*)|heartbeat\.interval\.ms|` +
		regexp.QuoteMeta(m.smt) + `(type|predicate|negate|tracing\.with\.context\.field\.only))$`)
	replaced := regexp.MustCompile(`^(topic\.(heartbeat|naming|delimiter)|heartbeat\.|message\.(key|prefix)\.|errors\.tolerance|table\.exclude\.list)`)
	leavesRecords := regexp.MustCompile(`^(table\.op\.invalid\.behavior|table\.field\.event\.schema\.version|tracing\..*)$`)
	shapesRecords := regexp.MustCompile(`^((key|value|header)\.converter|producer\.override\.partitioner\.(class|ignore\.keys))`)
	variable := regexp.MustCompile(`\$\{[^:}]*\}`) // to Connect it is text, so the configuration must not expand it
	secrets := m.old.InlineSecrets()
	for _, name := range slices.Sorted(maps.Keys(m.old)) {
		switch value, option := m.old[name], strings.TrimPrefix(name, m.smt); {
		case harmless.MatchString(name), option == "table.op.invalid.behavior" && value != "fatal",
			option == "table.field.additional.missing" && value == "error", name == "errors.tolerance" && value == "none":
		case option != name && leavesRecords.MatchString(option):
			m.lose(name, "the router has no such option; see docs/migration.md")
		case option != name, shapesRecords.MatchString(name):
			m.change(name, "the router has no such option, so keys, values or partitions may differ", compareRecords)
		case strings.HasPrefix(name, "transforms."): // the transform has been named
		case strings.HasPrefix(name, "topic.creation."):
			m.lose(name, "the router creates no topic; list the business topics under topics.overrides, and run `topics apply`")
		case replaced.MatchString(name):
			m.lose(name, "the new connector needs its own value; see docs/connector.md")
		case name == "database.password" && slices.Contains(secrets, name):
			m.lose(name, "no file holds a password; the worker reads it from OUTBOX_DB_PASSWORD, unless connect.config says otherwise")
		case slices.Contains(secrets, name):
			m.lose(name, "no file holds a secret; add a reference to it under connect.config")
		default:
			m.ConnectConfig[name] = variable.ReplaceAllString(strings.ReplaceAll(value, "\n", " "), "$$$0")
		}
	}
}
