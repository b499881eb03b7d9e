package main

import (
	"bytes"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
)

// safeJSON escapes what JSON lets stand and a terminal would obey, such as U+009B, which starts a
// control sequence. The values stay the same. Each write must end between characters.
type safeJSON struct{ io.Writer }

func (w safeJSON) Write(text []byte) (int, error) {
	obeyed := func(r rune) bool { return r > '~' && !unicode.IsGraphic(r) }
	if !bytes.ContainsFunc(text, obeyed) {
		return w.Writer.Write(text)
	}
	var shown bytes.Buffer
	for _, r := range string(text) {
		if !obeyed(r) {
			shown.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&shown, `\u%04x`, unit)
		}
	}
	_, err := shown.WriteTo(w.Writer)
	return len(text), err
}
