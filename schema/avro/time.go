package avro

import (
	"math"
	"time"

	"github.com/outboxrouter/outbox-router/schema/strictjson"
)

// A unit is a number of ticks per second.
type unit int64

const (
	millis unit = 1e3
	micros unit = 1e6
	nanos  unit = 1e9
)

const secondsPerDay = 24 * 60 * 60

type offsetRule bool

const (
	withOffset    offsetRule = true
	withoutOffset offsetRule = false
)

// temporalForm takes a count of ticks, or text that parse turns into one or refuses with a rule.
func temporalForm(expected string, count form, parse func(text []byte) (int64, string)) form {
	return form{expected, numbers | texts, func(s *state, token strictjson.Token) fault {
		if token.Kind == strictjson.Number {
			return count.write(s, token)
		}
		ticks, rule := parse(s.in.Text(token))
		if rule != "" {
			return s.fail(rule)
		}
		s.writeLong(ticks)
		return 0
	}}
}

func dateForm() form {
	count := integerForm(math.MinInt32, math.MaxInt32, "out of range for a date in days")
	return temporalForm("a date", count, func(text []byte) (int64, string) {
		in := cursor{rest: text}
		days := in.date()
		if !in.done() {
			return 0, "not a valid date of the form YYYY-MM-DD"
		}
		return days, ""
	})
}

func timeForm(per unit) form {
	count := integerForm(0, secondsPerDay*int64(per)-1, "out of range for a time of day")
	return temporalForm("a time of day", count, func(text []byte) (int64, string) {
		in := cursor{rest: text}
		seconds, ticks := in.clock(per)
		if !in.done() {
			return 0, "not a valid time of the form hh:mm:ss, without an offset"
		}
		return seconds*int64(per) + ticks, ""
	})
}

func timestampForm(per unit, offset offsetRule) form {
	const outOfRange = "out of range for the timestamp's unit"
	malformed := "not a valid timestamp of the form YYYY-MM-DDThh:mm:ss"
	wrongOffset := "a local timestamp must have no UTC offset"
	if offset == withOffset {
		malformed += "Z"
		wrongOffset = "timestamp has no UTC offset; add Z or one such as +01:00"
	}
	count := integerForm(math.MinInt64, math.MaxInt64, outOfRange)
	return temporalForm("a timestamp", count, func(text []byte) (int64, string) {
		in := cursor{rest: text}
		days := in.date()
		in.require(in.skip('T') || in.skip(' ') || in.skip('t'))
		seconds, ticks := in.clock(per)
		east, given := in.offset()
		switch {
		case !in.done():
			return 0, malformed
		case given != offset:
			return 0, wrongOffset
		}
		seconds += days*secondsPerDay - east
		total := seconds*int64(per) + ticks
		// Before 1970 the product alone may wrap and the sum still be right, so check the result.
		if whole, rest := total/int64(per), total%int64(per); whole != seconds && (rest >= 0 || whole-1 != seconds) {
			return 0, outOfRange
		}
		return total, ""
	})
}

// date requires YYYY-MM-DD, and returns the days since 1970.
func (c *cursor) date() int64 {
	year := c.field(4, 0, 9999)
	c.require(c.skip('-'))
	month := c.field(2, 1, 12)
	c.require(c.skip('-'))
	day := c.field(2, 1, 31)
	midnight := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	c.require(day <= 28 || midnight.Day() == day)
	return midnight.Unix() / secondsPerDay
}

// clock requires hh:mm[:ss[.fraction]], and returns the seconds and the ticks beyond them.
func (c *cursor) clock(per unit) (seconds, ticks int64) {
	hour := c.field(2, 0, 23)
	c.require(c.skip(':'))
	total := hour*3600 + c.field(2, 0, 59)*60
	if c.skip(':') {
		total += c.field(2, 0, 59)
		ticks = per.ticks(c.fraction())
	}
	return int64(total), ticks
}

// offset takes Z, ±hh, ±hhmm, ±hh:mm or ±hh:mm:ss, and returns the seconds east of UTC.
// PostgreSQL prints the last form for dates before standard time.
func (c *cursor) offset() (east int64, given offsetRule) {
	sign := 1
	switch {
	case c.skip('Z') || c.skip('z'):
		return 0, withOffset
	case c.skip('-'):
		sign = -1
	case !c.skip('+'):
		return 0, withoutOffset
	}
	seconds := c.field(2, 0, 23) * 3600
	if colon := c.skip(':'); colon || len(c.rest) > 0 {
		seconds += c.field(2, 0, 59) * 60
		if colon && c.skip(':') {
			seconds += c.field(2, 0, 59)
		}
	}
	return int64(sign * seconds), withOffset
}

// ticks cuts the digits of a fraction of a second to the unit.
func (per unit) ticks(fraction []byte) (ticks int64) {
	for _, digit := range fraction {
		if per /= 10; per == 0 {
			break
		}
		ticks += int64(digit-'0') * int64(per)
	}
	return ticks
}
