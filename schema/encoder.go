// Package schema says what a payload must be: the encoder that each schema type provides, the
// registry's wire format, and which version of a subject a payload is written with.
package schema

// An Encoder checks JSON payloads against one schema and writes them in that schema's format.
// It is safe for concurrent use.
type Encoder interface {
	// Append adds the encoded payload to dst, without the wire prefix.
	// Its error is a *PayloadError, and dst then comes back at its original length.
	Append(dst, payload []byte) ([]byte, error)
}

// A Reference is another schema that a schema imports.
type Reference struct {
	Name string // an Avro full name, or the target of a $ref
	Text string
}
