// Package schema says what a payload must be: the codec that each schema type provides, the
// registry's wire format, and which version of a subject a payload is written with.
package schema

// A Codec checks JSON payloads against one schema, writes them in that schema's format, and reads them back.
// It is safe for concurrent use.
type Codec interface {
	// Append adds the encoded payload to dst, without the magic byte and the id.
	// Its error is a *PayloadError, and dst then comes back at its original length.
	Append(dst, payload []byte) ([]byte, error)
	// AppendJSON adds what follows the id to dst as plain JSON, and fails as Append does.
	AppendJSON(dst, body []byte) ([]byte, error)
}

// Messages is a Codec whose schema may declare several messages: Protobuf's, or the records of an
// Avro union. As a Codec it reads any, and writes Protobuf's first or Avro's first that fits.
type Messages interface {
	// Message returns the codec that writes and reads only the message of this name.
	Message(name string) (Codec, bool)
	// Declares reports whether any message has this name, even if several do.
	Declares(name string) bool
}

// A Reference is another schema that a schema imports.
type Reference struct {
	Name string // an Avro full name, the target of a $ref, or the path of an import
	Text string
}

// The rules that a body of any type can break.
const (
	Truncated     = "the value ends too early"
	TrailingBytes = "more bytes follow the value"
	NotUTF8       = "a string is not valid UTF-8"
	TooMuchJSON   = "as JSON the value is more than 128 times its size, plus 1 MiB"
)

// MaxJSON is the most JSON that a body may turn into. A few bytes can stand for any number of nulls.
func MaxJSON(body []byte) int { return 1<<20 + 128*len(body) }
