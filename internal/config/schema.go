package config

import _ "embed"

// SchemaFile is the name under which a new configuration refers to Schema.
const SchemaFile = "outbox-router.schema.json"

// Schema is a JSON Schema of the file, for editors. `make generate` derives it from Config.
//
//go:embed outbox-router.schema.json
var Schema string
