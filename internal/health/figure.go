package health

import (
	"math"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

// A Figure is one fact about a stage.
type Figure struct {
	Label string   `json:"label"`
	Text  string   `json:"text"`
	Value *float64 `json:"value,omitempty"` // in bytes, seconds or records; nil for a word, or if unknown
}

// figure shows a value that may be unknown.
func figure(label string, value *float64, format func(float64) string) Figure {
	if value == nil {
		return Figure{Label: label, Text: "unknown"}
	}
	return Figure{Label: label, Text: format(*value), Value: value}
}

func known[N int | int64 | float64](value N) *float64 { return new(float64(value)) }

// knownIf is nil unless the value could be read.
func knownIf[N int | int64 | float64](read bool, value N) *float64 {
	if !read {
		return nil
	}
	return known(value)
}

// rate is the growth of a total per second. A total that fell was reset, and has no rate.
func rate(earlier, now *float64, elapsed time.Duration) *float64 {
	if earlier == nil || now == nil || *now < *earlier || elapsed <= 0 {
		return nil
	}
	return known((*now - *earlier) / elapsed.Seconds())
}

func asCount(value float64) string { return humanize.Comma(int64(math.Round(value))) }

func asRate(value float64) string {
	if value < 10 {
		return humanize.FtoaWithDigits(value, 2) + "/s"
	}
	return asCount(value) + "/s"
}

func asBytes(value float64) string {
	if value <= -1 {
		return "-" + asBytes(-value)
	}
	return humanize.IBytes(uint64(max(value, 0)))
}

func asByteRate(value float64) string { return asBytes(value) + "/s" }

func asDuration(seconds float64) string {
	unit, name := time.Second, "s"
	switch span := seconds / time.Minute.Seconds(); {
	case span >= 48*60:
		unit, name = 24*time.Hour, "days"
	case span >= 120:
		unit, name = time.Hour, "h"
	case span >= 2:
		unit, name = time.Minute, "min"
	}
	return strconv.FormatFloat(math.Floor(seconds/unit.Seconds()), 'f', 0, 64) + " " + name
}

// counted gives "1 letter" or "2,500 letters".
func counted[N int | int64](count N, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(count)) + " " + noun
}
