package trial

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/textfile"
	"github.com/outboxrouter/outbox-router/router/deadletter"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

const maxLineMiB = 32

// A FileError says that a file cannot be split into records.
type FileError struct{ error }

func fileErrorf(format string, args ...any) error { return FileError{fmt.Errorf(format, args...)} }

// ReadFile decides the records of a file: one a line, or indented, or in a JSON array.
func (t *Trial) ReadFile(ctx context.Context, file io.Reader) error {
	text := bufio.NewReader(textfile.NewReader(file))
	unit, split := "line", eachLine
	if start, _ := text.Peek(text.Size()); spansLines(start) { // a failure to read comes again below
		unit, split = "record", eachValue
	}
	source := func(origin deadletter.Origin) string { return fmt.Sprint(unit, " ", origin.Offset) }
	err := split(text, func(number int, record []byte) error {
		input := t.unwrap(record)
		input.Origin.Offset = int64(number)
		return t.decide(ctx, []relay.Input{input}, false, source)
	})
	if err == nil && len(t.groups) == 0 {
		return fileErrorf("there is no record in it; give raw records or rows as JSON, one a line")
	}
	return err
}

func spansLines(start []byte) bool {
	first, _, whole := bytes.Cut(bytes.TrimSpace(start), []byte("\n"))
	first = bytes.TrimSpace(first)
	return len(first) > 0 && (first[0] == '[' || whole && slices.Contains([]byte("{[,"), first[len(first)-1]))
}

func eachLine(text io.Reader, visit func(int, []byte) error) error {
	lines, number := bufio.NewScanner(text), 1
	for lines.Buffer(nil, maxLineMiB<<20); lines.Scan(); number++ {
		// Files that were joined end to end keep their byte order marks.
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		switch {
		case len(line) == 0:
			continue
		case !utf8.Valid(line) || slices.Contains(line, 0):
			return fileErrorf("line %d is not UTF-8 text; save the file as UTF-8, or use --live for records in Avro", number)
		case slices.Contains([]byte("#/`"), line[0]):
			return fileErrorf("line %d is a comment or a ``` fence, which JSON does not have; remove it", number)
		case bytes.Contains(line, []byte("}\r{")):
			return fileErrorf("line %d holds several records, with only a carriage return between them; save the file with LF or CRLF line ends", number)
		}
		if err := visit(number, line); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fileErrorf("line %d is longer than %d MiB; write one record a line", number, maxLineMiB)
	}
	return lines.Err()
}

func eachValue(text io.Reader, visit func(int, []byte) error) error {
	values := jsontext.NewDecoder(text, jsontext.AllowDuplicateNames(true))
	for number := 1; ; {
		var value jsontext.Value
		var err error
		if kind := values.PeekKind(); kind == ']' || kind == '[' && values.StackDepth() == 0 {
			_, err = values.ReadToken()
		} else if value, err = values.ReadValue(); err == nil {
			if err := visit(number, value); err != nil {
				return err
			}
			number++
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fileErrorf("record %d is not well-formed JSON in UTF-8: %w", number, err)
		}
	}
}

// unwrap takes a raw record's value out of a dump, as kcat -J prints one or as tools do that call its
// payload the value. Anything else is such a value already, or a row.
func (t *Trial) unwrap(record []byte) relay.Input {
	var dump map[string]jsontext.Value
	err := json.Unmarshal(record, &dump)
	value := dump["value"]
	if value == nil {
		value = dump["payload"]
	}
	if err != nil || value == nil || dump["topic"] == nil || dump["key"] == nil && dump["offset"] == nil || dump[t.IDColumn] != nil {
		return t.input(nil, record)
	}
	if value.Kind() == '"' {
		value, _ = jsontext.AppendUnquote([]byte{}, value) // Unmarshal has checked it
	}
	input := t.input(nil, value)
	if bytes.Contains(dump["headers"], []byte(`"`+debezium.OldKeyHeader+`"`)) {
		input.Skip = debezium.Update
	}
	return input
}
