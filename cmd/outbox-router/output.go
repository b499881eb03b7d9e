package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
)

func jsonFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print JSON")
}

// changeFlags are the flags of every command that changes something.
type changeFlags struct{ asJSON, dryRun bool }

func (f *changeFlags) register(cmd *cobra.Command) {
	jsonFlag(cmd, &f.asJSON)
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show what would change, and change nothing")
}

func (f *changeFlags) print(cmd *cobra.Command, report any, rows [][]string) error {
	err := writeReport(cmd.OutOrStdout(), f.asJSON, report, rows)
	if f.dryRun {
		notef(cmd, "This was a dry run: nothing was changed.")
	}
	return err
}

func writeReport(w io.Writer, asJSON bool, report any, rows [][]string) error {
	if asJSON {
		return writeJSON(w, report)
	}
	return writeTable(w, rows)
}

func newJSONEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(safeJSON{w})
	encoder.SetEscapeHTML(false)
	return encoder
}

func writeJSON(w io.Writer, value any) error {
	encoder := newJSONEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// writeTable aligns rows in columns, and makes each cell safe.
func writeTable(w io.Writer, rows [][]string) error {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = safe(cell)
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // A Builder takes every write.
	var trimmed bytes.Buffer
	for line := range strings.Lines(aligned.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	_, err := trimmed.WriteTo(w)
	return err
}

// notef tells the user something beside a command's data.
func notef(cmd *cobra.Command, format string, args ...any) {
	cmd.PrintErrln(safeLines(fmt.Sprintf(format, args...)))
}

// safe escapes whatever a terminal would obey rather than show, line breaks included.
func safe(text string) string {
	var shown strings.Builder
	shown.Grow(len(text))
	for _, r := range text {
		if unicode.IsGraphic(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return shown.String()
}

// safeLines is safe for text that has lines of its own.
func safeLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\t", "  "), "\n")
	for i, line := range lines {
		lines[i] = safe(line)
	}
	return strings.Join(lines, "\n")
}
