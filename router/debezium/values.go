package debezium

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// scalarText gives a column's value as text. Only a numeric is not written that way already.
func scalarText(c *cell, of columnType) []byte {
	if len(c.text) == 0 || !of.decimal && c.written[0] != '{' {
		return c.text
	}
	return decimalText(c, of.scale)
}

// decimalText reads decimal.handling.mode=precise: the unscaled integer in two's complement, with
// the scale beside it or in the schema.
func decimalText(c *cell, scale int) []byte {
	const longest = 1000 // PostgreSQL's greatest precision
	decimal := struct {
		Scale int    `json:"scale"`
		Value []byte `json:"value"`
	}{Scale: scale}
	var err error
	if c.written[0] == '{' {
		err = json.Unmarshal(c.written, &decimal, json.RejectUnknownMembers(true))
	} else {
		err = json.Unmarshal(c.written, &decimal.Value)
	}
	if err != nil || len(decimal.Value) == 0 || max(len(decimal.Value), decimal.Scale, -decimal.Scale) > longest {
		return c.text
	}
	unscaled := new(big.Int).SetBytes(decimal.Value)
	if decimal.Value[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(decimal.Value))))
	}
	exact, _ := new(big.Rat).SetString(fmt.Sprintf("%de%d", unscaled, -decimal.Scale))
	return []byte(exact.FloatString(max(decimal.Scale, 0)))
}

// payload gives the bytes that the application stored.
func (d *Decoder) payload(encoding Encoding) ([]byte, error) {
	c := d.table.payload
	if len(c.text) == 0 || c.written[0] != '"' {
		return c.text, nil
	}
	var decoded []byte
	var err error
	switch encoding {
	case Base64:
		decoded, err = base64.StdEncoding.AppendDecode(d.in.scratch, c.text)
	case Base64URL:
		decoded, err = base64.URLEncoding.AppendDecode(d.in.scratch, c.text)
	case Hex:
		decoded, err = hex.AppendDecode(d.in.scratch, c.text)
	default:
		if encoding == "" && couldBeBinary(c.text) {
			err = errors.New("the payload could be text, or a bytea column in base64 or hex; " +
				"set source.payload_encoding to text, base64, base64-url-safe or hex")
		}
		return c.text, err
	}
	if err != nil {
		return c.text, fmt.Errorf("the payload is not %s; make source.payload_encoding agree with the column's type and the connector's binary.handling.mode", encoding)
	}
	return d.in.keep(decoded), nil
}

// couldBeBinary holds for text that one of the encodings could have made, and that is not JSON.
func couldBeBinary(text []byte) bool {
	const hexDigits, base64Digits = "0123456789abcdef", "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ+/-_="
	if text[0] == '{' {
		return false
	}
	spelled := len(text)%2 == 0 && len(bytes.TrimLeft(text, hexDigits)) == 0 || len(text)%4 == 0 && len(bytes.TrimLeft(text, base64Digits)) == 0
	return spelled && !jsontext.Value(text).IsValid()
}

// time gives created_at in RFC 3339. Text that is no time stays as it is, for the router to refuse.
func (d *Decoder) time(text []byte, of columnType) ([]byte, error) {
	if len(text) == 0 || len(text) > len(time.DateOnly) && text[len(time.DateOnly)] == 'T' && text[len(text)-1] == 'Z' {
		return text, nil
	}
	var at time.Time
	var known bool
	if count, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		if at, err = sinceEpoch(count, cmp.Or(of.unit, d.layout.TimeUnit)); err != nil {
			return nil, err
		}
	} else if at, known = parseTime(string(text)); !known {
		return text, nil
	}
	return d.in.keep(at.UTC().AppendFormat(d.in.scratch, time.RFC3339Nano)), nil
}

// parseTime takes a time with no offset as UTC, as Debezium does.
func parseTime(text string) (time.Time, bool) {
	text = strings.Replace(text, " ", "T", 1)
	for _, clock := range []string{"T15:04:05", ""} {
		for _, zone := range []string{"Z07:00", "", "Z07", "Z0700"} {
			if at, err := time.Parse(time.DateOnly+clock+zone, text); err == nil {
				return at, true
			}
		}
	}
	return time.Time{}, false
}

// sinceEpoch needs no unit for a time from 1990 to 2200, since no two units put one count there.
func sinceEpoch(count int64, unit time.Duration) (time.Time, error) {
	const year1990, year2200, year10000, infinity = 631152000, 7258118400, 253402300800, 9223372036825200000
	for candidate := time.Second; unit == 0 && candidate > 0; candidate /= 1000 {
		if seconds := count / int64(time.Second/candidate); year1990 <= seconds && seconds < year2200 {
			unit = candidate
		}
	}
	var at time.Time
	switch finite := -infinity < count && count < infinity; {
	case finite && unit == 0:
		return at, errors.New("the row's created_at is a number that could be in any unit; set source.time_unit to s, ms, us or ns, or to days for a date")
	case finite && unit == day:
		at = time.Unix(int64(int32(count))*int64(day/time.Second), 0)
	case finite:
		perSecond := int64(time.Second / unit)
		at = time.Unix(min(max(count/perSecond, -year10000), year10000), count%perSecond*int64(unit))
	}
	if year := at.UTC().Year(); at.IsZero() || year < 1 || year > 9999 {
		return at, errors.New("the row's created_at is infinite or outside the years 1 to 9999; check source.time_unit")
	}
	return at, nil
}

// traceContext reads what java.util.Properties.store writes for a W3C context, where every escape
// is a backslash before the character itself.
func (d *Decoder) traceContext(properties []byte) (traceparent, tracestate []byte) {
	for line := range bytes.Lines(properties) {
		switch name, value, _ := bytes.Cut(line, []byte("=")); string(bytes.TrimSpace(name)) {
		case "traceparent":
			traceparent = bytes.TrimSpace(value)
		case "tracestate":
			plain := d.in.scratch
			for value = bytes.TrimSpace(value); len(value) > 0; value = value[1:] {
				if value[0] == '\\' && len(value) > 1 {
					value = value[1:]
				}
				plain = append(plain, value[0])
			}
			tracestate = d.in.keep(plain)
		}
	}
	return traceparent, tracestate
}
