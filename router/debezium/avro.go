package debezium

import (
	"fmt"
	"strconv"

	"github.com/outboxrouter/outbox-router/router"
)

// A SchemaError says that a record is in the registry's wire format, and that its schema is absent
// or has not been looked up.
type SchemaError struct {
	Basis   router.Basis
	Absence string // empty if it has not been looked up
}

func (e *SchemaError) Error() string {
	return fmt.Sprintf("the record starts like Avro with schema id %s, which %s", e.Basis.Name, e.Absence)
}

// decodeAvro goes by way of JSON, so that every form of record is read by the same rules.
func (d *Decoder) decodeAvro(id int, body []byte, change *Change) (err error) {
	*change = Change{}
	known := d.Schemas[id]
	if known == nil || known.Version == nil {
		missing := &SchemaError{Basis: router.Basis{Kind: router.KindSchema, Name: strconv.Itoa(id)}}
		if known != nil {
			missing.Absence = known.Absence
		}
		return missing
	}
	if d.fromAvro, err = known.Version.AppendJSON(d.fromAvro[:0], body); err != nil {
		return fmt.Errorf("the record does not fit its schema, id %d: %w", id, err)
	}
	types := d.avroTypes[known.Version]
	if types == nil {
		types = d.table.typesIn([]byte(known.Version.Text))
		d.avroTypes[known.Version] = types
	}
	return d.decodeJSON(d.fromAvro, types, change)
}
