package connect

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Properties are a connector's configuration.
type Properties map[string]string

// PostgresClass is Debezium's connector for PostgreSQL.
const PostgresClass = "io.debezium.connector.postgresql.PostgresConnector"

const (
	classProperty = "connector.class"
	hidden        = "[hidden]"
)

var (
	secretName        = regexp.MustCompile(`(?i)password|secret|token$|jaas\.config|user\.info$|(api|private|keystore|access)\.key$`)
	passwordInURL     = regexp.MustCompile(`://[^/\s]*:[^/\s]*@|(?i)password=`)
	writtenPassword   = regexp.MustCompile(`://[^/\s]*:[^/\s]+@|(?i)(password|secret)\s*=\s*["']?[^\s"'&;]`)
	providerReference = regexp.MustCompile(`\$\{[\w-]+:[^}]+\}`)
)

// InlineSecrets names the properties that hold a secret itself, not a reference to one.
func (p Properties) InlineSecrets() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(name string) bool { return !p.isSecret(name) })
}

func (p Properties) isSecret(name string) bool {
	value := p[name]
	if providerReference.MatchString(value) { // It may stand for the user or the host alone.
		return writtenPassword.MatchString(providerReference.ReplaceAllString(value, ""))
	}
	return value != "" && (secretName.MatchString(name) || passwordInURL.MatchString(value))
}

// shown is a property's value as it may be printed.
func (p Properties) shown(name string) string {
	if p.isSecret(name) {
		return hidden
	}
	return p[name]
}

// scrub hides the secrets that a message of Connect quotes back.
func (p Properties) scrub(message string) string {
	for _, name := range p.InlineSecrets() {
		message = strings.ReplaceAll(message, p[name], hidden)
	}
	return message
}

// named adds the name, which Connect stores among the properties.
func (p Properties) named(connector string) Properties {
	named := maps.Clone(p)
	named["name"] = connector
	return named
}

// A Change is one property that differs, with secrets hidden. An empty side means not set.
type Change struct {
	Property string `json:"property"`
	From     string `json:"from,omitempty"`
	To       string `json:"to,omitempty"`
}

// Diff lists what turns current into wanted, by property name.
func Diff(current, wanted Properties) []Change {
	all := Properties{}
	maps.Copy(all, current)
	maps.Copy(all, wanted)
	changes := []Change{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if current[name] != wanted[name] {
			changes = append(changes, Change{Property: name, From: current.shown(name), To: wanted.shown(name)})
		}
	}
	return changes
}

// Moved lists how the source that wanted reads differs from this one.
func (p Properties) Moved(wanted Properties) []Change { return Diff(p.source(), wanted.source()) }

// source is the part of the properties that says what the connector reads. Its stored offsets and
// its slot mean nothing for any other source.
func (p Properties) source() Properties {
	source := Properties{"database.port": "5432", "slot.name": p.Slot()} // Debezium's defaults
	for _, name := range []string{classProperty, "database.hostname", "database.port", "database.dbname", "slot.name", "topic.prefix", "table.include.list"} {
		if value := p[name]; value != "" {
			source[name] = strings.ReplaceAll(value, `\.`, ".")
		}
	}
	return source
}
