package main

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const repository = "../.."

func everyCommand(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, everyCommand(sub)...)
	}
	return all
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	for _, cmd := range everyCommand(newRootCommand(&cli{}, io.Discard)) {
		help := invoke(t, append(strings.Fields(cmd.CommandPath())[1:], "--help")...).expect(exitOK).stdout
		_, rest, _ := strings.Cut(help, "\nExamples:\n")
		if examples, _, _ := strings.Cut(rest, "\n\n"); !strings.Contains(examples, cmd.CommandPath()) {
			t.Errorf("%s has no example:\n%s", cmd.CommandPath(), help)
		}
	}
}

func TestVersionAndCompletions(t *testing.T) {
	invoke(t, "--version").expect(exitOK, "outbox-router version ")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		invoke(t, "completion", shell).expect(exitOK, cobra.ShellCompRequestCmd)
	}
	invoke(t, cobra.ShellCompRequestCmd, "connector", "re").expect(exitOK, "recover\t", "render\t", "restart\t")
	invoke(t, cobra.ShellCompRequestCmd, "dlq", "replay", "--reason", "").expect(exitOK, "no_route\n", "handler_failed\n")
	invoke(t, cobra.ShellCompRequestCmd, "init", "--from", "").expect(exitOK, "now\nbeginning\n")
}

func TestTheManualListsJustTheCommandsAndFlagsThatExist(t *testing.T) {
	manual, err := os.ReadFile(repository + "/docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	table, _, _ := strings.Cut(string(manual), "\n## ")
	documented := map[string][]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| \\[?`([a-z ]*[a-z])(.*)").FindAllStringSubmatch(table, -1) {
		flags := row[2][strings.LastIndex(strings.TrimSuffix(row[2], "|"), "|"):]
		documented[row[1]] = slices.Sorted(slices.Values(regexp.MustCompile(`--[a-z-]+`).FindAllString(flags, -1)))
	}
	existing := map[string][]string{"completion": nil}
	for _, cmd := range everyCommand(newRootCommand(&cli{}, io.Discard)) {
		name := strings.TrimPrefix(cmd.CommandPath(), "outbox-router ")
		if cmd.HasSubCommands() || strings.HasPrefix(name, "completion") {
			continue
		}
		flags := map[string]bool{}
		for _, set := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
			set.VisitAll(func(flag *pflag.Flag) { flags["--"+flag.Name] = true })
		}
		delete(flags, "--config")
		existing[name] = slices.Sorted(maps.Keys(flags))
	}
	if diff := cmp.Diff(existing, documented); diff != "" {
		t.Errorf("docs/commands.md is out of step (-existing +documented):\n%s", diff)
	}
}

// Docs, examples, alerts and error messages all tell people what to type.
func TestEveryCommandLineThatWePrintExists(t *testing.T) {
	line := regexp.MustCompile("(?m)(?:`|^\\s*(?:\\$ |\\d\\. )?|\"  |\\\\n  |\\| |\\.\\.\\. )outbox-router ([a-z][^`|>#;\\\\\n]*)")
	flag, words := regexp.MustCompile(` --([a-z-]+)`), regexp.MustCompile(`^[a-z]+( [a-z]+\b)?`)
	root, files, found := newRootCommand(&cli{}, io.Discard), os.DirFS(repository), 0
	err := fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !slices.ContainsFunc([]string{".md", ".go", ".yml", ".yaml"}, func(end string) bool { return strings.HasSuffix(path, end) }) {
			return err
		}
		text, err := fs.ReadFile(files, path)
		for _, match := range line.FindAllStringSubmatch(string(text), -1) {
			found++
			cmd, rest, err := root.Find(strings.Fields(words.FindString(match[1])))
			if err != nil || cmd.HasSubCommands() && len(rest) > 0 {
				t.Errorf("%s: there is no command for %q", path, match[1])
				continue
			}
			cmd.InitDefaultHelpFlag()
			for _, name := range flag.FindAllStringSubmatch(match[1], -1) {
				if cmd.Flag(name[1]) == nil {
					t.Errorf("%s: %s has no --%s", path, cmd.CommandPath(), name[1])
				}
			}
		}
		return err
	})
	if err != nil || found < 100 {
		t.Errorf("found %d command lines: %v", found, err)
	}
}
