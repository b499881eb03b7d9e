package setup_test

import (
	"encoding/json"
	"testing"

	"github.com/outboxrouter/outbox-router/internal/setup"
)

func FuzzParseConnector(f *testing.F) {
	f.Add(`{"name":"c","config":{"connector.class":"x","tasks.max":1,"transforms":"outbox"}}`)
	f.Add(`{"connector.class":"x","database.password":"p",}`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := setup.ParseConnector([]byte(text)); err == nil && !json.Valid([]byte(text)) {
			t.Error("malformed JSON was taken")
		}
	})
}
