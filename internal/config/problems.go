package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// An Error lists everything that is wrong with a configuration, in the order of the file.
type Error struct {
	File     string
	Problems []Problem
}

// A Problem is one mistake. Line is 0 when the mistake is something that the file lacks.
type Problem struct {
	Line    int
	Key     string
	Message string
}

func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, problem := range e.Problems {
		place := e.File
		if problem.Line > 0 {
			place += ":" + strconv.Itoa(problem.Line)
		}
		if problem.Key != "" {
			place += ": " + problem.Key
		}
		lines[i] = place + ": " + problem.Message
	}
	return strings.Join(lines, "\n")
}

// report collects problems by key, such as routes[2].topic, and knows each key's line.
type report struct {
	lines    map[string]int
	failed   map[string]bool
	problems []Problem
	offline  bool // schema files stand in for the registry
}

func newReport() *report { return &report{lines: map[string]int{}, failed: map[string]bool{}} }

// addf reports a key once: what follows from its first problem is noise.
func (r *report) addf(key, format string, args ...any) {
	line := 0
	for enclosing := key; enclosing != ""; enclosing = parent(enclosing) {
		if r.failed[enclosing] {
			return
		}
		if line == 0 {
			line = r.lines[enclosing]
		}
	}
	r.failed[key] = true
	r.addAtf(line, key, format, args...)
}

func (r *report) addAtf(line int, key, format string, args ...any) {
	r.problems = append(r.problems, Problem{Line: line, Key: key, Message: fmt.Sprintf(format, args...)})
}

// has reports whether the file gives the key a value.
func (r *report) has(key string) bool { return r.lines[key] > 0 }

func (r *report) err(file string) error {
	if len(r.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(r.problems, func(a, b Problem) int { return a.Line - b.Line })
	return &Error{File: file, Problems: r.problems}
}

func parent(key string) string { return key[:max(0, strings.LastIndexAny(key, ".["))] }

func child(key, name string) string { return strings.TrimPrefix(key+"."+name, ".") }

func element(key string, index int) string { return key + "[" + strconv.Itoa(index) + "]" }

// suggest names the choice that word probably misspells, or else all of them.
func suggest(word string, choices []string) string {
	const longestWord = 300
	best, bestDistance := "", min(len(word)/3+2, 5)
	for _, choice := range choices {
		if len(word) > longestWord {
			break
		}
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), choice); distance < bestDistance {
			best, bestDistance = choice, distance
		}
	}
	if best == "" {
		return "use one of " + strings.Join(choices, ", ")
	}
	return "did you mean " + best + "?"
}
