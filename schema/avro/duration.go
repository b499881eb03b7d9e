package avro

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

const durationSize = 12

// writeDuration turns ISO 8601 text such as P1Y2M3DT4H5M6.789S into Avro's three counts.
func writeDuration(s *state, token strictjson.Token) fault {
	text := s.in.Text(token)
	in := cursor{rest: text}
	in.require(in.skip('P'))
	months := in.component('Y')*12 + in.component('M')
	days := in.component('W')*7 + in.component('D')
	var milliseconds uint64
	if in.skip('T') {
		milliseconds = (in.component('H')*60+in.component('M'))*60_000 + in.component('S')
	}
	if !in.done() || bytes.HasSuffix(text, []byte("P")) || bytes.HasSuffix(text, []byte("T")) {
		return s.fail("not an ISO 8601 duration of the form PnYnMnDTnHnMnS")
	}
	for _, count := range [...]uint64{months, days, milliseconds} {
		if count > math.MaxUint32 {
			return s.fail("a duration's months, days and milliseconds must each fit 32 bits")
		}
		s.out = binary.LittleEndian.AppendUint32(s.out, uint32(count))
	}
	return 0
}

// component takes a count and its letter, if they come next. Seconds come back as milliseconds.
func (c *cursor) component(letter byte) uint64 {
	const longest = 11 // already past 32 bits, yet safe to multiply
	ahead := *c
	digits := ahead.digits()
	var fraction []byte
	if letter == 'S' {
		fraction = ahead.fraction()
	}
	if len(digits) == 0 || !ahead.skip(letter) {
		return 0
	}
	*c = ahead
	digits = bytes.TrimLeft(digits, "0")
	count := digitsValue(digits[:min(len(digits), longest)])
	if letter == 'S' {
		return count*1000 + uint64(millis.ticks(fraction))
	}
	return count
}
