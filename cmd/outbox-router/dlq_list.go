package main

import (
	"bufio"
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/dlq"
)

func newDLQListCommand(c *cli) *cobra.Command {
	var filter filterFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show the open letters, grouped by cause",
		Long:  "Show the open letters, grouped by cause. With --json, print one object a line for each letter.",
		Example: `  outbox-router dlq list
  outbox-router dlq list --reason invalid_payload --json | jq -r .event_id
  outbox-router dlq list --dlq orders.dlq`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := filter.check(cmd); err != nil {
				return err
			}
			return withOffice(cmd, c, true, func(office dlq.Desk, clearProgress func()) error {
				if asJSON {
					return listLetters(cmd, office, filter.Filter)
				}
				var groups dlq.Groups
				if err := office.Each(cmd.Context(), filter.Filter, func(item dlq.Item) error { groups.Add(item); return nil }); err != nil {
					return err
				}
				clearProgress()
				if sorted := groups.Sorted(); len(sorted) > 0 {
					return writeTable(cmd.OutOrStdout(), groupRows(sorted))
				}
				notef(cmd, "No open letters.")
				return nil
			})
		},
	}
	filter.register(cmd)
	jsonFlag(cmd, &asJSON)
	return cmd
}

func listLetters(cmd *cobra.Command, office dlq.Desk, filter dlq.Filter) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	encoder := newJSONEncoder(out)
	err := office.Each(cmd.Context(), filter, func(item dlq.Item) error { return encoder.Encode(summarize(item)) })
	return cmp.Or(err, out.Flush())
}

type letterSummary struct {
	EventID         string       `json:"event_id"`
	Consumer        string       `json:"consumer,omitempty"`
	Reason          event.Reason `json:"reason"`
	Error           string       `json:"error"`
	EventType       string       `json:"event_type"`
	Topic           string       `json:"topic"`
	Key             string       `json:"key"`
	Tenant          string       `json:"tenant_id,omitempty"`
	Attempts        int          `json:"attempts"`
	FailedAt        time.Time    `json:"failed_at"`
	HoldsBack       int          `json:"holds_back"`
	SourceTopic     string       `json:"source_topic"`
	SourcePartition int32        `json:"source_partition"`
	SourceOffset    int64        `json:"source_offset"`
	Letter          string       `json:"letter"`
}

func summarize(item dlq.Item) letterSummary {
	header := func(name string) string { return string(event.HeaderValue(item.EventHeaders, name)) }
	return letterSummary{
		EventID: header(event.HeaderID), Consumer: item.Consumer(), Reason: item.Reason, Error: item.Error, EventType: header(event.HeaderType),
		Topic: item.TargetTopic, Key: string(item.Key), Tenant: header(event.HeaderTenantID),
		Attempts: item.Attempts, FailedAt: item.FailedAt, HoldsBack: item.HoldsBack,
		SourceTopic: item.Origin.Topic, SourcePartition: item.Origin.Partition, SourceOffset: item.Origin.Offset,
		Letter: string(item.Origin.Key(item.Pipeline)),
	}
}
