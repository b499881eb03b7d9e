package outbox

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxEventBytes is the size of the largest event, as Kafka Connect writes it: with the payload and
// headers as JSON within JSON strings. One larger row would stop the connector for good.
const MaxEventBytes = 1_000_000

// texts are the row's plain columns, with the key a second time as the record's key.
func (r *row) texts() []string {
	return []string{r.AggregateType, r.AggregateID, r.Type, r.Topic, r.Key, r.Key, r.IdempotencyKey}
}

// checkSize measures as the shipped table's constraint does, which other tables lack.
func (r *row) checkSize() error {
	size := len(`"PUBLISHED"`) // the longest status, so that the row still fits once it is marked
	for _, text := range r.texts() {
		for _, c := range text {
			once, _ := escapedSizes(c)
			size += once
		}
	}
	for _, document := range []string{r.Payload, r.Headers} {
		more, err := documentSize(document)
		if err != nil {
			return err
		}
		size += more
	}
	if size > MaxEventBytes {
		return fmt.Errorf("it takes over %d bytes, which Kafka Connect cannot send; store the data elsewhere, and send a reference", MaxEventBytes)
	}
	return nil
}

// escapedSizes gives the size of a character within a JSON string, and of that within another.
func escapedSizes(c rune) (once, twice int) {
	switch {
	case c == '"' || c == '\\':
		return 2, 4
	case c == '\b' || c == '\f' || c == '\n' || c == '\r' || c == '\t':
		return 2, 3
	case c < ' ':
		return 6, 7
	case c > 0xFFFF: // Connect escapes both surrogates
		return 12, 12
	}
	return utf8.RuneLen(c), utf8.RuneLen(c)
}

// documentSize gives the size of valid, compact JSON as jsonb prints it, within a JSON string.
// It stops past the limit. The tokens of encoding/json would take most of a write's time.
func documentSize(document string) (size int, err error) {
	for document != "" && size <= MaxEventBytes && err == nil {
		printed, length := 1, 1
		switch c := document[0]; {
		case c == ':' || c == ',':
			printed = len(", ")
		case c == '"':
			printed, length, err = stringSize(document)
		case c == '-' || c >= '0' && c <= '9':
			if length = strings.IndexAny(document, ",]}"); length < 0 {
				length = len(document)
			}
			printed, err = numberSize(document[:length])
		}
		size, document = size+printed, document[length:]
	}
	return size, err
}

// stringSize measures the JSON string at the start of the text, and says how long it is there.
func stringSize(text string) (size, length int, err error) {
	for length = 1; text[length] != '"'; {
		c, width := utf8.DecodeRuneInString(text[length:])
		if c == '\\' {
			c, width = unescape(text[length:])
		}
		if c == 0 {
			return 0, 0, errors.New(`its Payload holds \u0000, which PostgreSQL's jsonb cannot keep; remove it, or send that text in base64`)
		} else if utf16.IsSurrogate(c) {
			return 0, 0, errors.New(`its Payload holds half a surrogate pair, such as \ud83d, which PostgreSQL's jsonb cannot keep; cut texts between characters`)
		}
		_, twice := escapedSizes(c)
		size, length = size+twice, length+width
	}
	return size + len(`\"\"`), length + 1, nil
}

// unescape reads the escape at the start of the text. A surrogate is one that has no partner.
func unescape(text string) (c rune, width int) {
	const unitWidth = len(`\u0000`)
	if text[1] != 'u' {
		return rune("\"\\/\b\f\n\r\t"[strings.IndexByte(`"\/bfnrt`, text[1])]), 2
	}
	unit := func(text string) rune {
		value, _ := strconv.ParseUint(text[2:unitWidth], 16, 16) // the JSON is valid
		return rune(value)
	}
	if c = unit(text); strings.HasPrefix(text[unitWidth:], `\u`) {
		if pair := utf16.DecodeRune(c, unit(text[unitWidth:])); pair != utf8.RuneError {
			return pair, 2 * unitWidth
		}
	}
	return c, unitWidth
}

// numberSize allows for an exponent, which jsonb writes out as zeros.
func numberSize(number string) (int, error) {
	const mostWholeDigits, mostFractionDigits = 131072, 16383 // the limits of PostgreSQL's numeric
	mantissa, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(mantissa, "-"), ".")
	shift, _ := strconv.ParseInt(cmp.Or(exponent, "0"), 10, 24) // too many is the most
	if len(whole)+int(shift) > mostWholeDigits || len(fraction)-int(shift) > mostFractionDigits {
		return 0, errors.New("its Payload holds a number with more digits than PostgreSQL's jsonb can keep; send it as a string")
	}
	return len(number) + int(max(shift, -shift)), nil
}
