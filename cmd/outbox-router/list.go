package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
)

// A longList writes a JSON report whose first member is a list that may be too long to keep.
type longList[T any] struct {
	out     *bufio.Writer // nil without --json
	opening string
	listed  int
}

func newLongList[T any](w io.Writer, asJSON bool, name string) *longList[T] {
	if !asJSON {
		return &longList[T]{}
	}
	return &longList[T]{out: bufio.NewWriter(w), opening: fmt.Sprintf("{\n  %q: [", name)}
}

func (l *longList[T]) add(item T) error {
	if l.out == nil {
		return nil
	}
	before := ","
	if l.listed++; l.listed == 1 {
		before = l.opening
	}
	var text bytes.Buffer
	if err := writeJSON(&text, item); err != nil {
		return err
	}
	_, err := fmt.Fprintf(l.out, "%s\n    %s", before, bytes.ReplaceAll(bytes.TrimSpace(text.Bytes()), []byte("\n"), []byte("\n    ")))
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
