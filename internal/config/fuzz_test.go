package config_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/outboxrouter/outbox-router/internal/config"
)

func FuzzParse(f *testing.F) {
	f.Add("kafka: {brokers: [a:1], sasl: {mechanism: plain, username: u, password: '${SECRET}'}}\nroutes: [{topic: 'o*', subject: none}]")
	f.Add("base: &b {patience: 7d}\ndead_letter: {<<: *b}\ndatabase: {url: 'postgres://u:${SECRET}@h:port/d'}\nshutdown_timeout: ${SECRET}")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "_file") {
			t.Skip("it would read the machine's files")
		}
		cfg, err := config.Parse([]byte(text), func(name string) (string, bool) { return "hunter2", name == "SECRET" })
		if _, explained := errors.AsType[*config.Error](err); err != nil && !explained || err == nil && len(cfg.Routes) == 0 {
			t.Errorf("%+v, %v", cfg, err)
		}
	})
}
