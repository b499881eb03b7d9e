package setup

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"
)

//go:embed config.yaml.tmpl
var configTemplate string

// Answers are what a new configuration says. None of them may hold a password.
type Answers struct {
	Name        string
	Brokers     []string
	Registry    string
	Connect     string
	DatabaseURL string
	Table       string
	Topics      []string
	Baseline    Baseline
	NewTable    bool

	// Empty answers from here on are left to their defaults.
	Layout            string
	Columns           map[string]string
	Placements        []string
	TopicTemplate     string
	PayloadEncoding   string
	Route             struct{ Tombstones, QuoteKey, QuotePayload bool }
	Slot, Publication string
	Connector         string
	ConnectConfig     map[string]string
	Losses            []Loss
}

// Configuration gives the text of outbox-router.yaml.
func (a Answers) Configuration() ([]byte, error) {
	var text bytes.Buffer
	parsed := template.Must(template.New("").Funcs(template.FuncMap{"yaml": yamlScalar, "line": oneLine}).Parse(configTemplate))
	err := parsed.Execute(&text, a)
	return text.Bytes(), err
}

func yamlScalar(value string) (string, error) {
	if strings.Contains(value, "\n") {
		return "", fmt.Errorf("%q has a line break", value)
	}
	encoded, err := yaml.Marshal(value)
	return strings.TrimSuffix(string(encoded), "\n"), err
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// A File is one of a new pipeline's files.
type File struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	Bulky   bool   `json:"-"` // the same for every pipeline, and not worth showing
}

// CheckFree refuses files that exist with other content.
func CheckFree(files []File) error {
	var taken []string
	for _, file := range files {
		switch present, err := os.ReadFile(file.Path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case string(present) != file.Content:
			taken = append(taken, file.Path)
		}
	}
	if len(taken) > 0 {
		return fmt.Errorf("nothing was written, because that would overwrite %s; choose another folder with -c, or pass --force",
			strings.Join(taken, ", "))
	}
	return nil
}

// Write creates or replaces the files. They hold no secret, so other users may read them.
func Write(files []File) error {
	for _, file := range files {
		if err := os.MkdirAll(filepath.Dir(file.Path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file.Path, []byte(file.Content), 0o644); err != nil {
			return err
		}
	}
	return nil
}
