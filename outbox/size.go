package outbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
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
		once, _ := escapedSizes(text)
		size += once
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

// escapedSizes gives the size of a text within a JSON string, and of that within another.
func escapedSizes(text string) (once, twice int) {
	for _, c := range text {
		first, second := utf8.RuneLen(c), utf8.RuneLen(c)
		switch {
		case c == '"' || c == '\\':
			first, second = 2, 4
		case c == '\b' || c == '\f' || c == '\n' || c == '\r' || c == '\t':
			first, second = 2, 3
		case c < ' ':
			first, second = 6, 7
		case c > 0xFFFF: // Connect escapes both surrogates
			first, second = 12, 12
		}
		once, twice = once+first, twice+second
	}
	return once, twice
}

// documentSize gives the size of JSON as jsonb prints it, within a JSON string. It stops past the limit.
func documentSize(document string) (size int, err error) {
	in := json.NewDecoder(strings.NewReader(document))
	in.UseNumber()
	for first := true; size <= MaxEventBytes; {
		start := in.InputOffset()
		token, err := in.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, err
		}
		if !first && token != json.Delim('}') && token != json.Delim(']') {
			size += len(", ") // or ": "
		}
		first = token == json.Delim('{') || token == json.Delim('[')
		switch value := token.(type) {
		case string:
			if strings.Contains(value, "\x00") {
				return 0, errors.New(`its Payload holds \u0000, which PostgreSQL's jsonb cannot keep`)
			}
			if strings.ContainsRune(value, utf8.RuneError) && hasLoneSurrogate(document[start:in.InputOffset()]) {
				return 0, errors.New(`its Payload holds half a surrogate pair, such as \ud83d, which PostgreSQL's jsonb cannot keep`)
			}
			_, twice := escapedSizes(value)
			size += twice + len(`\"\"`)
		case json.Number:
			whole, fraction := digits(value)
			if whole > mostWholeDigits || fraction > mostFractionDigits {
				return 0, errors.New("its Payload holds a number with more digits than PostgreSQL's jsonb can keep")
			}
			size += numberSize(value)
		case json.Delim:
			size++
		case bool:
			size += len(strconv.FormatBool(value))
		case nil:
			size += len("null")
		}
	}
	return size, nil
}

// hasLoneSurrogate reads the escapes of a valid JSON string. JavaScript writes such a one for an emoji cut in two.
func hasLoneSurrogate(literal string) bool {
	afterHigh := false
	for i := 0; i < len(literal); i++ {
		var unit uint64
		if strings.HasPrefix(literal[i:], `\u`) {
			unit, _ = strconv.ParseUint(literal[i+2:i+6], 16, 16)
			i += len(`uXXXX`)
		} else if literal[i] == '\\' {
			i++
		}
		if low := unit >= 0xDC00 && unit <= 0xDFFF; low != afterHigh {
			return true
		}
		afterHigh = unit >= 0xD800 && unit < 0xDC00
	}
	return false
}

// The limits of PostgreSQL's numeric.
const mostWholeDigits, mostFractionDigits = 131072, 16383

// digits counts a number's places before and after the point, once its exponent is written out.
func digits(number json.Number) (whole, fraction int64) {
	mantissa, exponent, _ := strings.Cut(strings.ToLower(string(number)), "e")
	before, after, _ := strings.Cut(strings.TrimPrefix(mantissa, "-"), ".")
	shift, _ := strconv.ParseInt(exponent, 10, 32) // none is zero, and too many the most
	return int64(len(before)) + shift, int64(len(after)) - shift
}

// numberSize allows for an exponent, which jsonb writes out as zeros.
func numberSize(number json.Number) int {
	_, exponent, _ := strings.Cut(strings.ToLower(string(number)), "e")
	zeros, _ := strconv.ParseUint(strings.TrimLeft(exponent, "+-"), 10, 24) // none is zero, and too many the most
	return len(number) + int(zeros)
}
