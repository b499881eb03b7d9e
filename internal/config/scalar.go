package config

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

func (d decoder) scalar(key, text string, into reflect.Value) {
	text = d.expand(key, text)
	if into.Kind() == reflect.String {
		into.SetString(text)
		return
	}
	if err := parseInto(into, strings.TrimSpace(text)); err != nil {
		d.addf(key, "%q is not %v", text, err)
	}
}

// parseInto's error names what the text should have been.
func parseInto(into reflect.Value, text string) error {
	var err error
	var want string
	switch target := into.Addr().Interface().(type) {
	case *bool:
		*target, err = strconv.ParseBool(text)
		want = "true or false"
	case *time.Duration:
		*target, err = ParseDuration(text)
		want = "a duration such as 30s, 5m or 2h"
	case *Retention:
		*target, err = parseRetention(text)
		want = "a duration such as 12h or 7d, or forever"
	case *time.Time:
		*target, err = ParseTime(text)
		want = "a time with its offset, such as 2026-01-31T12:00:00Z"
	case *slog.Level:
		err = target.UnmarshalText([]byte(text))
		want = "debug, info, warn or error"
	default:
		var number int64
		if number, err = strconv.ParseInt(text, 10, into.Type().Bits()); number < 1 {
			err = strconv.ErrRange
		}
		into.SetInt(number)
		want = fmt.Sprintf("a whole number from 1 to %d", uint64(1)<<(into.Type().Bits()-1)-1)
	}
	if err != nil {
		return errors.New(want)
	}
	return nil
}

// ParseTime takes RFC 3339, and the forms that psql and date print. It needs an offset.
func ParseTime(text string) (at time.Time, err error) {
	for _, offset := range []string{"Z07:00", "Z0700", "Z07"} {
		if at, err = time.Parse("2006-01-02T15:04:05"+offset, strings.Replace(text, " ", "T", 1)); err == nil {
			break
		}
	}
	return at, err
}

// ParseDuration adds whole days to Go's units, and refuses negative durations.
func ParseDuration(text string) (time.Duration, error) {
	if digits, ok := strings.CutSuffix(text, "d"); ok {
		days, err := strconv.ParseUint(digits, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err
	}
	duration, err := time.ParseDuration(text)
	if duration < 0 {
		return 0, strconv.ErrRange
	}
	return duration, err
}

func parseRetention(text string) (Retention, error) {
	if text == "forever" {
		return Forever, nil
	}
	duration, err := ParseDuration(text)
	if duration < time.Millisecond {
		return 0, strconv.ErrRange
	}
	return Retention(duration), err
}

var (
	reference         = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)
	variable          = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)\}$`)
	providerReference = regexp.MustCompile(`^\$\{[\w-]+:[^-=?+].*\}$`) // Connect's own, such as ${env:X}
	openUserinfo      = regexp.MustCompile(`://[^/@]*$`)
)

// expand replaces each ${NAME} with the variable's value, and $${ with ${.
func (d decoder) expand(key, text string) string {
	var expanded strings.Builder
	done := 0
	for _, span := range reference.FindAllStringIndex(text, -1) {
		found := text[span[0]:span[1]]
		value := d.valueOf(key, found)
		if strings.HasSuffix(key, ".url") && openUserinfo.MatchString(text[:span[0]]) && strings.Contains(text[span[1]:], "@") {
			value = url.User(value).String() // so that a password may hold any character here too
		}
		expanded.WriteString(text[done:span[0]] + value)
		done = span[1]
	}
	return expanded.String() + text[done:]
}

func (d decoder) valueOf(key, found string) string {
	if found == "$${" {
		return "${"
	}
	if match := variable.FindStringSubmatch(found); match != nil {
		value, set := d.lookupEnv(match[1])
		if !set {
			d.addAtf(d.lines[key], key, "the environment variable %s is not set", match[1])
			d.failed[key] = true
		}
		return value
	}
	if !strings.HasPrefix(key, "connect.config.") || !providerReference.MatchString(found) {
		d.addf(key, "a variable is written ${NAME}, with no default; for a literal ${, write $${")
	}
	return found
}
