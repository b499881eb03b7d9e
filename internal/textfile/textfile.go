// Package textfile reads text as people save it: UTF-8, or whatever a byte order mark says.
package textfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader gives r's text as UTF-8, without a byte order mark.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Read gives a file's text as NewReader does, and refuses a file of more than maxMiB.
func Read(path string, maxMiB int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(NewReader(file), int64(maxMiB)<<20+1))
	if len(text) > maxMiB<<20 {
		return nil, fmt.Errorf("%s is larger than %d MiB; is it the right file?", path, maxMiB)
	}
	return text, err
}
