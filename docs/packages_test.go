package docs_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// listedPackages reads the table in which a row's later names are in the folder of its first, as in `internal/scan`, `letters`.
func listedPackages(t *testing.T) (names []string) {
	_, table, _ := strings.Cut(prose(t, "architecture.md"), "| Package | Job |")
	table, _, _ = strings.Cut(table, "\n\n")
	for _, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(table, -1) {
		for _, name := range strings.Split(row[1], "`, `") {
			if strings.HasPrefix(row[1], "internal/") && !strings.HasPrefix(name, "internal/") {
				name = "internal/" + name
			}
			names = append(names, name)
		}
	}
	return names
}

func TestPackagesImportOnlyThoseListedBeforeThem(t *testing.T) {
	const module = "github.com/outboxrouter/outbox-router/"
	names := listedPackages(t)
	placeOf := func(path string) int {
		place := -1
		for i, name := range names {
			if strings.HasPrefix(path+"/", module+name+"/") {
				place = i
			}
		}
		return place
	}
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{if .GoFiles}}{{.ImportPath}} {{join .Imports " "}}{{end}}`, "../...").Output()
	if err != nil || len(listing) == 0 {
		t.Fatal("go list:", err)
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		place := placeOf(paths[0])
		if place < 0 {
			t.Errorf("architecture.md does not list %s", paths[0])
		}
		for _, imported := range paths[1:] {
			if place >= 0 && placeOf(imported) > place {
				t.Errorf("%s imports %s, which architecture.md lists after it", paths[0], imported)
			}
		}
	}
}
