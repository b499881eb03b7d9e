// Package monitoring_test keeps the alerts, their tests and the docs in step. What needs Prometheus is in e2e.
package monitoring_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// runbook gives each entry's text by its anchor.
func runbook(t *testing.T) map[string]string {
	t.Helper()
	entries := map[string]string{}
	for _, entry := range strings.Split(read(t, "../docs/runbook.md"), "\n## ")[1:] {
		title, text, _ := strings.Cut(entry, "\n")
		entries["docs/runbook.md#"+strings.ReplaceAll(strings.ToLower(title), " ", "-")] = text
	}
	return entries
}

func TestEveryAlertIsTestedAndHasItsRunbookEntry(t *testing.T) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations map[string]string
			}
		}
	}
	if err := yaml.Unmarshal([]byte(read(t, "alerts.yml")), &file); err != nil || len(file.Groups) == 0 {
		t.Fatalf("no alerts: %v", err)
	}
	entries, tests := runbook(t), read(t, "alerts_test.yml")
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			link := rule.Annotations["runbook_url"]
			for _, part := range []string{"`" + rule.Alert + "`", "**Symptom.**", "**Check.**", "**Fix.**"} {
				if !strings.Contains(entries[link], part) {
					t.Errorf("%s links to %q, which lacks %s", rule.Alert, link, part)
				}
			}
			if !strings.Contains(tests, `alertname="`+rule.Alert+`"`) {
				t.Errorf("no test makes %s fire", rule.Alert)
			}
		}
	}
}

func TestAlertsUseOnlyDocumentedMetrics(t *testing.T) {
	manual := read(t, "../docs/metrics.md")
	for _, use := range regexp.MustCompile(`outbox_router_(\w+)`).FindAllStringSubmatch(read(t, "alerts.yml"), -1) {
		if !strings.Contains(manual, "| `"+use[1]+"`") && !strings.Contains(manual, "| `"+use[1]+"{") {
			t.Errorf("docs/metrics.md lacks %s", use[1])
		}
	}
}
