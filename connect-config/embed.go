// Package connectconfig ships the SQL and the Debezium connector of a pipeline named outbox, and
// derives those of any other pipeline from the same two files.
package connectconfig

import (
	_ "embed"
	"time"
)

// SQL creates the roles, the table and the publication.
//
//go:embed outbox.sql
var SQL string

// ConnectorJSON is the body of PUT /connectors/{name}/config.
//
//go:embed connector.json
var ConnectorJSON string

// A Pipeline is what the shipped files leave to choose. Its names hold only letters, digits and
// underscores, and TopicPrefix also dots and dashes.
type Pipeline struct {
	RolePrefix    string
	Schema, Table string
	Slot          string
	Publication   string
	TopicPrefix   string
	Columns       Columns

	// A snapshot takes only rows above the one of these that is set.
	AfterSeq       int64
	AfterCreatedAt time.Time
}

// Columns are those that the connector names. They may hold any character, and all but Key may be empty.
type Columns struct{ Key, Seq, CreatedAt string }

// RouterRole is the login of the router.
func (p Pipeline) RouterRole() string { return p.RolePrefix + "_router" }

// DebeziumRole is the login of the connector.
func (p Pipeline) DebeziumRole() string { return p.RolePrefix + "_debezium" }

// WriterRole is the role to grant to applications.
func (p Pipeline) WriterRole() string { return p.RolePrefix + "_writer" }
