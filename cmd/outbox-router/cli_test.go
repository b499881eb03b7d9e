package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const uncheckedRoute = "routes: [{topic: orders, subject: none}]\n"

// outcome is what one command line did.
type outcome struct {
	t              *testing.T
	code           int
	stdout, stderr string
}

// invoke runs a command line in-process. The only variable that it sees is PASSWORD.
func invoke(t *testing.T, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	lookupEnv := func(name string) (string, bool) {
		value, set := map[string]string{"PASSWORD": "hunter2"}[name]
		return value, set
	}
	code := execute(t.Context(), args, lookupEnv, &stdout, &stderr)
	if all := stdout.String() + stderr.String(); strings.Contains(all, "hunter2") || strings.Contains(all, "\x1b") {
		t.Errorf("%v printed a password or an escape sequence:\n%q", args, all)
	}
	return outcome{t, code, stdout.String(), stderr.String()}
}

// expect demands an exit code, and each text on one of the two streams.
func (o outcome) expect(code int, texts ...string) outcome {
	o.t.Helper()
	if o.code != code {
		o.t.Fatalf("exit code %d, want %d\n%s%s", o.code, code, o.stdout, o.stderr)
	}
	for _, text := range texts {
		if !strings.Contains(o.stdout+o.stderr, text) {
			o.t.Errorf("the output lacks %q:\n%s%s", text, o.stdout, o.stderr)
		}
	}
	return o
}

func (o outcome) decode(into any) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), into); err != nil {
		o.t.Fatalf("stdout is not JSON: %v\n%s", err, o.stdout)
	}
}

func writeTestFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// configFlag writes a configuration and gives the flag that names it.
func configFlag(t *testing.T, text string) string {
	t.Helper()
	return "--config=" + writeTestFile(t, filepath.Join(t.TempDir(), "outbox-router.yaml"), text)
}

func TestWrongUsageExitsWithTwo(t *testing.T) {
	t.Chdir(t.TempDir())
	const initLine = "init --brokers a:1 --database postgres://me:hunter2@127.0.0.1:1/db "
	for line, want := range map[string]string{
		"topicz":              "topics",
		"topics":              "needs a subcommand",
		"topics aply":         `unknown command "aply"`,
		"topics apply --what": "unknown flag",
		"topics apply extra":  "--help",
		"topics apply":        "outbox-router init",
		"init":                "--brokers localhost:9092",
		"init --brokers a:1":  "DATABASE_URL",

		initLine + "--from yesterday":                    "now or beginning",
		initLine + "--name a/b":                          "the flags: name:",
		initLine + "--table a;b":                         "not schema.table",
		initLine + "--topic outbox.dlq":                  "cannot route",
		initLine + "--registry http://me:hunter2@host":   "no credentials",
		initLine + "--database postgres://me:hunter2/@h": "percent-encoded",
	} {
		if got := invoke(t, strings.Fields(line)...).expect(exitUsage, want); got.stdout != "" {
			t.Errorf("%s wrote to stdout: %s", line, got.stdout)
		}
	}
}

func TestTextFromOutsideCannotDriveTheTerminal(t *testing.T) {
	invoke(t, "topics", "apply", configFlag(t, `"\e[2J\u202e": 1`)).expect(exitUsage, `\x1b[2J\u202e: unknown key`)
	if got, want := safe("Zoë 東京\r\n\tx"), `Zoë 東京\r\n\tx`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
