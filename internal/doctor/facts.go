package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	connectconfig "github.com/outboxrouter/outbox-router/connect-config"
	"github.com/outboxrouter/outbox-router/internal/connect"
	"github.com/outboxrouter/outbox-router/internal/slot"
	"github.com/outboxrouter/outbox-router/internal/table"
	"github.com/outboxrouter/outbox-router/internal/topics"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

// ErrNotConfigured is the error of a system that the configuration does not name.
var ErrNotConfigured = errors.New("not in the configuration")

// A Pipeline is what the configuration asks for.
type Pipeline struct {
	connectconfig.Pipeline

	Layout        debezium.Columns
	KeyColumn     string
	Columns       []string // that no event can do without
	Ordered       bool
	Polls         bool // there is no slot, publication or connector
	MarkPublished bool
	Connector     connect.Properties // as `connector apply` would set them; nil if it could not
	Topics        []topics.Spec
	Subjects      []string
	OpenSubjects  []string // templates that only an event can fill in
}

// Facts are all that Examine judges. A system's facts mean nothing while its error is set.
type Facts struct {
	Pipeline Pipeline

	Database    Database
	DatabaseErr error
	Connect     Connect
	ConnectErr  error
	Kafka       Kafka
	KafkaErr    error
	Subjects    []Subject
	RegistryErr error
}

// Database is what PostgreSQL shows to any login.
type Database struct {
	Sample slot.Sample     `json:"-"`
	Seq    table.Numbering `json:"-"`

	WALLevel         string
	MaxSlots         int
	MaxSenders       int
	BusySenders      int
	SyncStandbySlots string
	Table            *Table       // nil if there is none
	Publication      *Publication // nil if there is none
	Router           Role         // the login of database.url
	Debezium         *Role        // nil if there is none
}

// A Relation names a table.
type Relation struct{ Schema, Name string }

func (r Relation) String() string { return pgx.Identifier{r.Schema, r.Name}.Sanitize() }

// Table is the outbox.
type Table struct {
	Columns        map[string]Column
	Partitioned    bool
	RowSecurity    bool
	SizeChecked    bool
	PendingIndexed bool
	Unlogged       []Relation // itself, or its partitions
}

// A Column is one of the outbox's.
type Column struct {
	Type      string
	MayUpdate bool // of the router's role
}

// A Role is a login, and what it may do with the outbox.
type Role struct {
	Name                                     string
	Superuser, Login, Replication, BypassRLS bool
	Connect, Usage, Select                   bool
}

// Publication is the one that the connector reads.
type Publication struct {
	AllTables, ViaRoot     bool
	Insert, Update, Delete bool
	Tables                 []Published
}

// Published is a table in a publication.
type Published struct {
	Relation

	Outbox               bool       // the outbox, or a partition of it
	Unidentified         []Relation // itself or its partitions, if without a replica identity
	RowFilter            string
	Columns              []string // nil before PostgreSQL 15, where it is all of them
	MayInsert, MayUpdate bool     // of the connector's role
}

// Connect is what Kafka Connect knows of the connector.
type Connect struct {
	Properties connect.Properties // nil if there is no such connector
	Version    string             // of Debezium
	Health     connect.Health
}

// Kafka is the state of the cluster and of the pipeline's topics.
type Kafka struct {
	topics.Cluster

	AutoCreate    bool
	AutoCreateErr error
}

// A Subject is the registry's word on one subject.
type Subject struct {
	Name             string
	Exists           bool
	Compatibility    string
	CompatibilityErr error
}

func (f Facts) table() Relation { return Relation{f.Pipeline.Schema, f.Pipeline.Table} }

// lacks reports whether the outbox is known to have no such column.
func (f Facts) lacks(column string) bool {
	return f.Database.Table != nil && f.Database.Table.Columns[column].Type == ""
}

// carried lists the columns that must reach the router: without one, an event fails or goes astray.
func (f Facts) carried() []string {
	columns := slices.Clone(f.Pipeline.Columns)
	if layout := f.Pipeline.Layout; f.Database.Table != nil {
		columns = append(columns, layout.EventType, layout.Topic, layout.Headers, layout.Status)
	}
	slices.Sort(columns)
	return slices.DeleteFunc(slices.Compact(columns), f.lacks)
}

// tableID is the outbox as Debezium's settings name it.
func (f Facts) tableID() string { return f.Pipeline.Schema + "." + f.Pipeline.Table }

// property gives a setting of the live connector.
func (f Facts) property(name string) string { return strings.TrimSpace(f.Connect.Properties[name]) }

// choice gives a setting whose case Debezium ignores, or its default.
func (f Facts) choice(name, byDefault string) string {
	return cmp.Or(strings.ToLower(f.property(name)), byDefault)
}

// publication and debeziumRole go by the live connector, and without one by the configuration.
func (f Facts) publication() string {
	if f.Connect.Properties == nil {
		return cmp.Or(f.Pipeline.Connector["publication.name"], f.Pipeline.Publication)
	}
	return cmp.Or(f.property("publication.name"), "dbz_publication")
}

func (f Facts) debeziumRole() string {
	return cmp.Or(f.property("database.user"), f.Pipeline.Connector["database.user"], f.Pipeline.DebeziumRole())
}

func hasConnector(f Facts) error {
	if f.Connect.Properties == nil {
		return errors.New("the connector's settings are not known")
	}
	return nil
}

// plain needs the settings not to be references, which only a worker can resolve.
func plain(names ...string) need {
	return func(f Facts) error {
		for _, name := range names {
			if strings.Contains(f.property(name), "${") {
				return fmt.Errorf("the connector takes %s from a config provider", name)
			}
		}
		return nil
	}
}

// reads is the needs of a check that judges these settings of the connector.
func reads(names ...string) []need { return []need{hasConnector, plain(names...)} }

func hasTable(f Facts) error {
	if f.Database.Table == nil {
		return errors.New("there is no outbox table")
	}
	return nil
}

func quoted(name string) string { return pgx.Identifier{name}.Sanitize() }
