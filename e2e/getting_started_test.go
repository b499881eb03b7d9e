package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/outboxrouter/outbox-router/e2e/proc"
	"github.com/outboxrouter/outbox-router/e2e/stack"
)

// The page's sh blocks run once and must succeed. Its console blocks are repeated until they print
// what it shows. Only the first block, which sets the reader's own addresses, is replaced.
func TestGettingStarted(t *testing.T) {
	t.Parallel()
	s := loopbackStack(t)
	f := namePipeline(t, s, s.Endpoints, "shop")
	_, err := openPool(t, s.DatabaseURL("postgres")).Exec(t.Context(), "CREATE DATABASE shop")
	check(t, err)
	page, err := os.ReadFile("../docs/getting-started.md")
	check(t, err)
	blocks := regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	listen, err := proc.FreeAddrs(t.Context(), 1)
	check(t, err)
	ours := map[string]string{
		"ADMIN_URL": f.DatabaseURL(f.Name), "BROKERS": f.Brokers[0], "CONNECT": f.ConnectURL,
		"OUTBOX_DB_PASSWORD": stack.DebeziumPassword, "PGPASSWORD": "it's $ecret", "OUTBOX_ROUTER_LISTEN": listen[0],
	}
	var variables []string
	for _, export := range regexp.MustCompile(`export (\w+)=`).FindAllStringSubmatch(blocks[0][2], -1) {
		variables = append(variables, export[1]+"="+ours[export[1]])
	}
	shell := openShell(t, filepath.Dir(f.Binary), variables)

	commands, routed := 0, false
	for _, block := range blocks[1:] {
		if block[1] == "sh" {
			shell.run(block[2])
			commands += len(regexp.MustCompile(`(?m)^[a-z]`).FindAllString(block[2], -1))
			continue
		}
		if !routed && commands > 6 {
			t.Errorf("the first event takes %d commands", commands)
		}
		routed = true
		command, shown, _ := strings.Cut(strings.TrimPrefix(block[2], "$ "), "\n")
		f.eventually(command, func() error { return resembles(shell.run(command+" || true"), shown) })
	}

	var types []string
	for _, record := range append(f.read("shop.orders"), f.read("shop.payments")...) {
		types = append(types, string(record.Key)+" "+record.Header("event_type"))
	}
	if got, want := strings.Join(types, ", "), "o-1 OrderPlaced, o-1 OrderPacked, o-1 OrderShipped, o-1 PaymentTaken"; got != want {
		t.Errorf("the topics hold %s, want %s", got, want)
	}
}

// resembles demands each line that is shown, with any text for … and any width for a gap.
func resembles(output, shown string) error {
	for line := range strings.Lines(shown) {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.Join(strings.Fields(line), " ")), "…", ".*")
		if !regexp.MustCompile(`(?m)^ *` + strings.ReplaceAll(pattern, " ", " +") + `$`).MatchString(output) {
			return fmt.Errorf("no line is like %q in:\n%s", line, output)
		}
	}
	return nil
}

// A shell is one bash session in an empty folder. It ends at the first command that fails.
type shell struct {
	*proc.Process

	t     *testing.T
	input io.Writer
}

func openShell(t *testing.T, routerDir string, variables []string) *shell {
	t.Helper()
	postgresBin, err := stack.PostgresBin(t.Context())
	check(t, err)
	for _, tool := range []string{"bash", "curl", "perl"} {
		if _, err := exec.LookPath(tool); err != nil {
			needs(t, tool)
		}
	}
	cmd := exec.Command("bash", "-eu")
	cmd.Dir = t.TempDir()
	cmd.Env = append(append(os.Environ(), variables...),
		"PATH="+routerDir+":"+postgresBin+":"+os.Getenv("PATH"), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	input, err := cmd.StdinPipe()
	check(t, err)
	process, err := proc.Start(cmd, filepath.Join(t.TempDir(), "shell.log"), syscall.SIGKILL)
	check(t, err)
	t.Cleanup(func() {
		_ = syscall.Kill(-process.PID(), syscall.SIGKILL) // its group has the routers, unless they have ended
		process.Kill()
		log, _ := os.ReadFile(filepath.Join(cmd.Dir, "router.log")) // there is none before the first run
		if t.Failed() || strings.Contains(string(log), "DATA RACE") {
			t.Errorf("end of the session:\n%s\nend of the router's log:\n%s", proc.Tail(process.Log()), proc.Tail(string(log)))
		}
	})
	return &shell{process, t, input}
}

// run gives what the commands have printed, once they have ended.
func (s *shell) run(commands string) (output string) {
	s.t.Helper()
	const end = "-- end of the commands --"
	start := len(s.Log())
	_, err := fmt.Fprintf(s.input, "{\n%s\n} < /dev/null\necho '%s'\n", commands, end)
	check(s.t, err)
	check(s.t, s.Await(s.t.Context(), commands, func() error {
		var ended bool
		if output, _, ended = strings.Cut(s.Log()[start:], end); !ended {
			return fmt.Errorf("so far it has printed:\n%s", output)
		}
		return nil
	}))
	return output
}
