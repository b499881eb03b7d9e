// Package strictjson reads the tokens of one JSON text under the limits that all encoders share.
// Its complaints never quote the text.
package strictjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how deep objects and arrays may nest.
const MaxDepth = 500

// TooDeep is the rule that MaxDepth makes.
const TooDeep = "nested more than 500 levels deep"

// RepeatedMember is the rule against a name that occurs twice in one object. A Reader leaves that
// check to its callers, which can make it for less.
const RepeatedMember = "member appears more than once"

const whitespace = " \t\r\n"

// Kind is the sort of a token.
type Kind uint8

// The kinds of token. Invalid means that the Reader has a Problem.
const (
	Invalid Kind = iota
	Null
	Boolean
	Number
	String
	Object // {
	Array  // [
	End    // } or ]
)

// String names the kind as an error message would.
func (k Kind) String() string {
	return [...]string{"invalid JSON", "null", "a boolean", "a number", "a string", "an object", "an array", "nothing"}[k]
}

// A Token is a stretch of the text, quotes included.
type Token struct {
	Kind       Kind
	Start, End uint32
}

// A Reader scans a text once, and keeps the tokens so that a caller can go back over them.
// The zero value is ready for Reset.
type Reader struct {
	text     []byte
	source   bytes.Buffer // the decoder reads a bytes.Buffer in place
	decoder  jsontext.Decoder
	tokens   []Token
	position int
	depth    int
	unquoted []byte
	problem  string
}

// Reset starts on a new text, which the Reader borrows.
func (r *Reader) Reset(text []byte) {
	r.text, r.source = text, *bytes.NewBuffer(text)
	r.tokens, r.position, r.depth, r.problem = r.tokens[:0], 0, 0, ""
	r.decoder.Reset(&r.source, jsontext.AllowDuplicateNames(true))
	if len(text) > math.MaxInt32 {
		r.problem = "longer than 2 GiB"
	}
}

// Problem is the rule of JSON, or the limit, that the text has broken so far; empty if none.
func (r *Reader) Problem() string { return r.problem }

// Position counts the tokens before the next one.
func (r *Reader) Position() int { return r.position }

// MoveTo goes back or forward to a position that the Reader has been at.
func (r *Reader) MoveTo(position int) { r.position = position }

// Next returns the next token.
func (r *Reader) Next() Token {
	if r.position < len(r.tokens) {
		r.position++
		return r.tokens[r.position-1]
	}
	if r.problem != "" {
		return Token{}
	}
	start := r.decoder.InputOffset()
	if _, err := r.decoder.ReadToken(); err != nil {
		r.problem = r.describe(err)
		return Token{}
	}
	first := r.text[start]
	for first <= ' ' || first == ',' || first == ':' {
		start++
		first = r.text[start]
	}
	token := Token{Start: uint32(start), End: uint32(r.decoder.InputOffset())}
	switch first {
	case '"':
		token.Kind = String
	case '{':
		token.Kind = r.open(Object)
	case '[':
		token.Kind = r.open(Array)
	case '}', ']':
		token.Kind = End
		r.depth--
	case 'n':
		token.Kind = Null
	case 't', 'f':
		token.Kind = Boolean
	default:
		token.Kind = Number
		r.problem = CheckNumber(r.Raw(token))
	}
	if r.problem != "" {
		return Token{}
	}
	r.tokens = append(r.tokens, token)
	r.position++
	return token
}

func (r *Reader) open(kind Kind) Kind {
	if r.depth++; r.depth > MaxDepth {
		r.problem = TooDeep
	}
	return kind
}

// Finish follows the top-level value. It reports whether the text was free of problems to its end.
func (r *Reader) Finish() bool {
	if r.problem == "" && len(bytes.TrimLeft(r.text[r.decoder.InputOffset():], whitespace)) > 0 {
		r.problem = "not valid JSON: more text follows the value"
	}
	return r.problem == ""
}

// Raw is the token as it is written.
func (r *Reader) Raw(token Token) []byte { return r.text[token.Start:token.End] }

// Text is the value of a String token. It is valid until the next call.
func (r *Reader) Text(token Token) []byte {
	r.unquoted = r.unquoted[:0]
	return Unquote(&r.unquoted, r.Raw(token))
}

// Unquote gives the value of a string that a decoder has checked. It is a part of quoted or,
// if that has escapes, is appended to scratch.
func Unquote(scratch *[]byte, quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	start := len(*scratch)
	*scratch, _ = jsontext.AppendUnquote(*scratch, quoted)
	return slices.Clip((*scratch)[start:])
}

// describe words a syntax error afresh, because the decoder's own message quotes the text.
func (r *Reader) describe(err error) string {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return "not valid JSON: it is empty"
	case errors.Is(err, io.ErrUnexpectedEOF):
		return "not valid JSON: it ends too early"
	}
	cause := "a syntax error"
	rest := r.text[min(syntax.ByteOffset, int64(len(r.text))):]
	switch char, size := utf8.DecodeRune(rest); {
	case char == utf8.RuneError && size == 1:
		cause = "invalid UTF-8"
	case char == '\uFEFF':
		cause = "a byte order mark"
	case bytes.HasPrefix(rest, []byte(`\u`)):
		cause = "a malformed escape or half a surrogate pair"
	}
	return fmt.Sprintf("not valid JSON: %s at byte %d", cause, syntax.ByteOffset)
}
