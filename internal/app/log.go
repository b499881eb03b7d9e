package app

import (
	"io"
	"log/slog"

	"github.com/outboxrouter/outbox-router/internal/config"
)

// NewLogger returns the structured log that the configuration asks for.
func NewLogger(settings config.Log, to io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: settings.Level}
	if settings.Format == config.LogText {
		return slog.New(slog.NewTextHandler(to, options))
	}
	return slog.New(slog.NewJSONHandler(to, options))
}
