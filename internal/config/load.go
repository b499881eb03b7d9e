package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/outboxrouter/outbox-router/internal/textfile"
)

// DefaultFile is the configuration that commands read unless told otherwise.
const DefaultFile = "outbox-router.yaml"

const (
	maxFileMiB = 1
	// The container image sets this, to listen on all addresses unless the file says otherwise.
	listenVariable = "OUTBOX_ROUTER_LISTEN"
)

// Load reads and checks a configuration file. Its error is an *Error.
func Load(path string, lookupEnv func(string) (string, bool)) (*Config, error) {
	return load(path, lookupEnv, newReport())
}

// LoadOffline is Load for a command that reads schema files, and so needs no registry for a route that has one.
func LoadOffline(path string, lookupEnv func(string) (string, bool)) (*Config, error) {
	found := newReport()
	found.offline = true
	return load(path, lookupEnv, found)
}

func load(path string, lookupEnv func(string) (string, bool), found *report) (*Config, error) {
	data, err := textfile.Read(path, maxFileMiB)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("no such file; name one with -c, or write one with `outbox-router init`")
	}
	if err != nil {
		return nil, &Error{File: path, Problems: []Problem{{Message: err.Error()}}}
	}
	config, err := parse(path, data, lookupEnv, found)
	if err != nil {
		return nil, err
	}
	for i, route := range config.Routes {
		if route.SchemaFile != "" && !filepath.IsAbs(route.SchemaFile) {
			config.Routes[i].SchemaFile = filepath.Join(filepath.Dir(path), route.SchemaFile)
		}
	}
	return config, nil
}

// Parse is Load for a file's content. Schema files stay as they are written.
func Parse(data []byte, lookupEnv func(string) (string, bool)) (*Config, error) {
	return parse("configuration", data, lookupEnv, newReport())
}

func parse(file string, data []byte, lookupEnv func(string) (string, bool), found *report) (*Config, error) {
	root, err := document(data)
	if err != nil {
		return nil, &Error{File: file, Problems: []Problem{syntaxProblem(data, err)}}
	}
	config := fixedDefaults()
	decoder{report: found, lookupEnv: lookupEnv}.decode("", root, reflect.ValueOf(config).Elem())
	if listen, _ := lookupEnv(listenVariable); config.HTTP.Listen == "" {
		config.HTTP.Listen = listen
	}
	config.deriveDefaults()
	config.check(found, filepath.Dir(file))
	if err := found.err(file); err != nil {
		return nil, err
	}
	return config, nil
}

// document gives the root of the one YAML document in data.
func document(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var next yaml.Node
		switch err := documents.Decode(&next); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty; it needs kafka.brokers and routes")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		case isNull(next.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document starts here; one file describes one pipeline", next.Line)
		case next.Content[0].Kind != yaml.MappingNode:
			return nil, fmt.Errorf("line %d: expected settings in the form `key: value`", next.Content[0].Line)
		default:
			root = next.Content[0]
		}
	}
}

var syntaxLine = regexp.MustCompile(`^line (\d+): (.*)`)

func syntaxProblem(data []byte, err error) Problem {
	message, fromParser := strings.CutPrefix(err.Error(), "yaml: ")
	var line int
	if match := syntaxLine.FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
		message = match[2]
	}
	switch {
	case !fromParser:
	case strings.Contains(message, "unknown anchor"): // The parser quotes the value, which may be a password.
		message = "a value starts with *, which YAML reads as an alias; put it in quotes"
	case strings.Contains(message, "UTF-") || strings.Contains(message, "control characters"):
		message += "; save the file as UTF-8"
	case bytes.ContainsRune(data, '\u00a0'):
		message += "; the file has no-break spaces (U+00A0), so replace them with plain ones"
	case bytes.Contains(data, []byte("```")):
		message += "; remove the ``` lines"
	default:
		message += "; indent with spaces, and quote a value that starts with * or {, or has ${NAME} inside [ ] or { }"
	}
	return Problem{Line: line, Message: message}
}
