package main

import (
	"errors"
	"time"

	"github.com/outboxrouter/outbox-router/internal/config"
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
	if at, err := config.ParseTime(text); err == nil {
		*s = since(at)
		return nil
	}
	age, err := config.ParseDuration(text)
	if err != nil {
		return errors.New("give an age such as 90m or 7d, or a time with its offset such as 2027-01-02T10:00:00Z")
	}
	*s = since(time.Now().Add(-age))
	return nil
}
