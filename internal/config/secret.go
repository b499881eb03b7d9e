package config

import (
	"fmt"
	"io"
)

// A Secret is text that fmt, slog and the JSON and YAML encoders all show as [hidden].
type Secret string

const hidden = "[hidden]"

// Reveal gives the text itself, for the client that needs it.
func (s Secret) Reveal() string { return string(s) }

// Format hides the text under every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, hidden) }

// MarshalText hides the text from encoders.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }
