package avro

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	twmb "github.com/twmb/avro"

	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

// plainReader reads a type that plainForm knows.
func plainReader(parsed *twmb.SchemaNode) reader {
	switch parsed.Type {
	case "null":
		return func(d *decoder) { d.out = append(d.out, "null"...) }
	case "boolean":
		return readBoolean
	case "int":
		return func(d *decoder) { d.printLong(d.int()) }
	case "long":
		return func(d *decoder) { d.printLong(d.long()) }
	case "float":
		return fixedReader(4, func(d *decoder, value []byte) {
			d.out = strictjson.AppendFloat(d.out, float64(math.Float32frombits(binary.LittleEndian.Uint32(value))), 32)
		})
	case "double":
		return fixedReader(8, func(d *decoder, value []byte) {
			d.out = strictjson.AppendFloat(d.out, math.Float64frombits(binary.LittleEndian.Uint64(value)), 64)
		})
	case "string":
		return func(d *decoder) { d.printString(d.bytes()) }
	case "bytes":
		return func(d *decoder) { d.printBase64(d.bytes()) }
	}
	return fixedReader(parsed.Size, (*decoder).printBase64)
}

// logicalReader reads a type that logicalForm knows.
func logicalReader(parsed *twmb.SchemaNode) reader {
	name, unitName, _ := strings.Cut(strings.TrimPrefix(parsed.LogicalType, "local-"), "-")
	per, scale := map[string]unit{"millis": millis, "micros": micros, "nanos": nanos}[unitName], parsed.Scale
	switch parsed.Type + " " + name {
	case "bytes decimal":
		return func(d *decoder) { d.printDecimal(d.bytes(), scale) }
	case "fixed decimal":
		return fixedReader(parsed.Size, func(d *decoder, value []byte) { d.printDecimal(value, scale) })
	case "bytes big":
		return readBigDecimal
	case "fixed uuid":
		return fixedReader(uuidSize, func(d *decoder, id []byte) {
			d.out = fmt.Appendf(d.out, `"%x-%x-%x-%x-%x"`, id[:4], id[4:6], id[6:8], id[8:10], id[10:])
		})
	case "fixed duration":
		return fixedReader(durationSize, func(d *decoder, value []byte) {
			count := func(i int) uint32 { return binary.LittleEndian.Uint32(value[4*i:]) }
			d.out = fmt.Appendf(d.out, `"P%dM%dDT%d.%03dS"`, count(0), count(1), count(2)/1000, count(2)%1000)
		})
	case "int date":
		return func(d *decoder) {
			days := d.int()
			d.printTime(days, time.Unix(days*secondsPerDay, 0), time.DateOnly)
		}
	case "int time", "long time":
		return per.readTimeOfDay
	case "long timestamp":
		layout := time.RFC3339Nano
		if strings.HasPrefix(parsed.LogicalType, "local-") {
			layout = "2006-01-02T15:04:05.999999999"
		}
		return func(d *decoder) {
			ticks := d.long()
			d.printTime(ticks, per.sinceEpoch(ticks), layout)
		}
	}
	return plainReader(parsed)
}

func fixedReader(size int, show func(d *decoder, value []byte)) reader {
	return func(d *decoder) {
		if value, ok := d.take(int64(size)); ok {
			show(d, value)
		}
	}
}

func readBoolean(d *decoder) {
	if value, ok := d.take(1); ok && value[0] <= 1 {
		d.out = strconv.AppendBool(d.out, value[0] == 1)
	} else {
		d.fail("a boolean is neither 0 nor 1")
	}
}

func enumReader(symbols []string) reader {
	return func(d *decoder) {
		if index, ok := d.index(len(symbols), "the enum has no such symbol"); ok {
			d.out, _ = jsontext.AppendQuote(d.out, symbols[index])
		}
	}
}

func (d *decoder) printBase64(value []byte) {
	d.out = append(base64.StdEncoding.AppendEncode(append(d.out, '"'), value), '"')
}

func (per unit) sinceEpoch(ticks int64) time.Time {
	return time.Unix(ticks/int64(per), ticks%int64(per)*int64(nanos/per))
}

func (per unit) readTimeOfDay(d *decoder) {
	ticks := d.long()
	if ticks < 0 || ticks >= secondsPerDay*int64(per) {
		d.fail("out of range for a time of day")
	}
	d.printTime(ticks, per.sinceEpoch(ticks), "15:04:05.999999999")
}

// printTime leaves a time as its count where the year has no four-digit form.
func (d *decoder) printTime(count int64, at time.Time, layout string) {
	if at = at.UTC(); at.Year() < 0 || at.Year() > 9999 {
		d.printLong(count)
		return
	}
	d.out = append(at.AppendFormat(append(d.out, '"'), layout), '"')
}

func readBigDecimal(d *decoder) {
	whole := d.bytes()
	rest := d.in
	d.in = whole
	unscaled, scale := d.bytes(), d.int()
	if len(d.in) > 0 || max(scale, -scale) > strictjson.MaxNumberLength+strictjson.MaxExponent {
		d.fail("not a big-decimal within the limits on numbers")
	}
	if d.refusal == nil {
		d.in = rest
		d.printDecimal(unscaled, int(scale))
	}
}

// maxDecimalBytes holds any decimal that can be encoded. Printing a longer one would take time out
// of proportion to its size.
const maxDecimalBytes = 2048

// printDecimal writes a big-endian two's complement number, divided by 10^scale.
func (d *decoder) printDecimal(unscaled []byte, scale int) {
	start := len(d.out)
	switch size := len(unscaled); {
	case size == 0 || size > maxDecimalBytes:
		d.fail(fmt.Sprintf("a decimal must have 1 to %d bytes", maxDecimalBytes))
		return
	case size <= 8:
		value := int64(int8(unscaled[0]))
		for _, next := range unscaled[1:] {
			value = value<<8 | int64(next)
		}
		d.printLong(value)
	default:
		value := new(big.Int).SetBytes(unscaled)
		if unscaled[0] >= 0x80 {
			value.Sub(value, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
		}
		d.out = value.Append(d.out, 10)
	}
	if d.out[start] == '-' {
		start++
	}
	switch {
	case scale < 0:
		d.out = strconv.AppendInt(append(d.out, 'e'), int64(-scale), 10)
	case scale > 0:
		for len(d.out)-start <= scale {
			d.out = slices.Insert(d.out, start, '0')
		}
		d.out = slices.Insert(d.out, len(d.out)-scale, '.')
	}
}
