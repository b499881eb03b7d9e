package pipeline

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// listenVariable gives each router of a pipeline its own port.
const listenVariable = "ROUTER_LISTEN"

func (p *Pipeline) baseConfig() string {
	host, port, _ := strings.Cut(p.PostgresFromConnect, ":")
	return fmt.Sprintf(`
name: %[1]s
topic_prefix: %[1]s.
kafka: {brokers: ["%[2]s"]}
source: {group: %[1]s-router}
registry: {url: %[3]q}
routes:
  - {topic: orders, schema_file: order.avsc}
topics: {defaults: {partitions: 6}}
database:
  url: postgres://%[4]s:%[5]s@%[6]s/%[1]s?sslmode=disable
connect:
  url: %[7]q
  config: {database.hostname: %[8]q, database.port: %[9]q}
http: {listen: "${%[10]s}"}
`, p.Name, strings.Join(p.Brokers, `", "`), p.RegistryURL, p.RouterRole(), routerPassword, p.Postgres, p.ConnectURL, host, port, listenVariable)
}

// Configure lays YAML over the configuration file. Maps are merged, null removes a key, and
// everything else, lists included, is replaced.
func (p *Pipeline) Configure(overlay string) error {
	var changes settings
	if err := yaml.Unmarshal([]byte(overlay), &changes); err != nil {
		return err
	}
	p.config.merge(changes)
	text, err := yaml.Marshal(p.config)
	if err != nil {
		return err
	}
	return p.WriteFile("outbox-router.yaml", string(text))
}

// settings is a YAML map. The decoder gives nested maps the same type.
type settings map[string]any

func (s settings) merge(changes settings) {
	for key, value := range changes {
		inner, isMap := value.(settings)
		switch {
		case value == nil:
			delete(s, key)
		case isMap && s.section(key) != nil:
			s.section(key).merge(inner)
		default:
			s[key] = value
		}
	}
}

func (s settings) section(key string) settings {
	section, _ := s[key].(settings)
	return section
}

func (s settings) text(key string) string {
	text, _ := s[key].(string)
	return text
}
