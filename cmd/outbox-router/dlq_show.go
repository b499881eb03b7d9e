package main

import (
	"fmt"
	"io"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/dlq"
)

type wholeLetter struct {
	letterSummary
	Format      string            `json:"format"`
	Headers     map[string]string `json:"headers"`
	Payload     *string           `json:"payload"` // text, so that no number is rounded; null if it cannot be read
	Value       string            `json:"value,omitempty"`
	ValueBase64 []byte            `json:"value_base64,omitempty"`
}

func newDLQShowCommand(c *cli) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show EVENT_ID",
		Short: "Show one letter whole, payload included",
		Example: `  outbox-router dlq show 0194a7c0-0000-7000-8000-000000000002
  outbox-router dlq show 0194a7c0-0000-7000-8000-000000000002 --json | jq -r .payload > fixed.json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" {
				return usagef("the id is empty; `outbox-router dlq list --json` gives the ids")
			}
			return withOffice(cmd, c, true, func(office dlq.Desk, clearProgress func()) error {
				found := false
				err := office.Each(cmd.Context(), dlq.Filter{IDs: args}, func(item dlq.Item) error {
					clearProgress()
					found = true
					payload := office.Payload(cmd.Context(), item.Letter)
					if asJSON {
						return writeJSON(cmd.OutOrStdout(), whole(item, payload))
					}
					return showLetter(cmd.OutOrStdout(), item, payload)
				})
				if err == nil && !found {
					return fmt.Errorf("no open letter has event id %q; `outbox-router dlq list --json` gives the ids", args[0])
				}
				return err
			})
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func whole(item dlq.Item, payload []byte) wholeLetter {
	letter := wholeLetter{letterSummary: summarize(item), Format: string(item.Format), Headers: map[string]string{}}
	for _, header := range item.EventHeaders {
		letter.Headers[header.Key] = string(header.Value)
	}
	if payload != nil && utf8.Valid(payload) {
		letter.Payload = new(string(payload))
	}
	if utf8.Valid(item.Value) {
		letter.Value = string(item.Value)
	} else {
		letter.ValueBase64 = item.Value
	}
	return letter
}

func showLetter(w io.Writer, item dlq.Item, payload []byte) error {
	s := summarize(item)
	rows := [][]string{
		{"reason", string(s.Reason)}, {"error", s.Error}, {"topic", s.Topic}, {"key", s.Key},
		{"holds back", strconv.Itoa(s.HoldsBack)}, {"attempts", strconv.Itoa(s.Attempts)}, {"failed at", s.FailedAt.Format(time.RFC3339)},
		{"source", fmt.Sprintf("%s partition %d offset %d", s.SourceTopic, s.SourcePartition, s.SourceOffset)}, {"letter", s.Letter},
	}
	if s.Consumer != "" {
		rows = append(rows, []string{"consumer", s.Consumer})
	}
	for _, header := range item.EventHeaders {
		rows = append(rows, []string{"header " + header.Key, string(header.Value)})
	}
	if payload != nil {
		rows = append(rows, []string{"payload", string(payload)})
	}
	return writeTable(w, append(rows, []string{"value", string(item.Value)}))
}
