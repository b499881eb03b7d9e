package main

import (
	"errors"
	"strings"
	"time"
)

// A since is a flag for a moment in the past: an age such as 90m or 7d, or an RFC 3339 time.
type since time.Time

func (s *since) Type() string { return "WHEN" }

func (s *since) String() string {
	if time.Time(*s).IsZero() {
		return ""
	}
	return time.Time(*s).Format(time.RFC3339)
}

func (s *since) Set(text string) error {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		*s = since(at)
		return nil
	}
	age, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		age, err = time.ParseDuration(days + "h")
		age *= 24
	}
	if err != nil || age < 0 {
		return errors.New("give an age such as 90m or 7d, or a time with its offset such as 2027-01-02T10:00:00Z")
	}
	*s = since(time.Now().Add(-age))
	return nil
}
