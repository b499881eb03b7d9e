package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
)

// A longList writes a JSON report whose first member is a list that may be too long to keep.
type longList[T any] struct {
	out     *bufio.Writer // nil without --json
	opening string
	listed  int
	item    bytes.Buffer
	encoder *json.Encoder // into item
}

func newLongList[T any](w io.Writer, asJSON bool, name string) *longList[T] {
	if !asJSON {
		return &longList[T]{}
	}
	l := &longList[T]{out: bufio.NewWriterSize(w, 64<<10), opening: fmt.Sprintf("{\n  %q: [", name)}
	l.encoder = newJSONEncoder(&l.item)
	l.encoder.SetIndent("    ", "  ")
	return l
}

func (l *longList[T]) add(item T) error {
	if l.out == nil {
		return nil
	}
	before := ","
	if l.listed++; l.listed == 1 {
		before = l.opening
	}
	l.item.Reset()
	if err := l.encoder.Encode(item); err != nil {
		return err
	}
	_, err := fmt.Fprintf(l.out, "%s\n    %s", before, bytes.TrimSpace(l.item.Bytes()))
	return err
}

// finish adds the members of a report, which is a struct that has some.
func (l *longList[T]) finish(report any) error {
	var members bytes.Buffer
	err := writeJSON(&members, report)
	before := "\n  "
	if l.listed == 0 {
		before = l.opening
	}
	fmt.Fprintf(l.out, "%s],%s", before, bytes.TrimPrefix(members.Bytes(), []byte("{")))
	return cmp.Or(err, l.out.Flush())
}
