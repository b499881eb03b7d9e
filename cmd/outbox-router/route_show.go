package main

import (
	"encoding/base64"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/outboxrouter/outbox-router/internal/trial"
)

func showResult(w io.Writer, result trial.Result) error {
	title := strings.TrimSuffix(result.Source+": "+string(result.Outcome)+", "+result.Reason, ", ")
	var rows [][]string
	add := func(name, value string) {
		if value != "" {
			rows = append(rows, []string{"", name, value})
		}
	}
	add("error", result.Error)
	add("topic", result.Topic)
	add("key", result.Key)
	for _, name := range slices.Sorted(maps.Keys(result.Headers)) {
		if value := result.Headers[name]; value != nil {
			add("header", name+": "+*value)
		} else {
			add("header", name+" (null)")
		}
	}
	switch {
	case result.Tombstone:
		add("value", "(tombstone)")
	case result.ValueText != nil:
		add("text", strconv.Quote(*result.ValueText))
	case result.ValueBase64 != nil:
		add("base64", base64.StdEncoding.EncodeToString(result.ValueBase64))
	case result.Value.Compact(jsontext.AllowDuplicateNames(true)) == nil:
		add("value", string(result.Value))
	}
	return writeTable(w, append([][]string{{title}}, rows...))
}

func summaryRows(groups []trial.Group) [][]string {
	rows := [][]string{{"OUTCOME", "RECORDS", "TOPIC", "REASON", "FIRST ERROR"}}
	for _, group := range groups {
		if group.FirstError != "" {
			group.FirstError = group.FirstSource + ": " + group.FirstError
		}
		rows = append(rows, []string{string(group.Outcome), strconv.Itoa(group.Count), group.Topic, group.Reason, group.FirstError})
	}
	return rows
}
