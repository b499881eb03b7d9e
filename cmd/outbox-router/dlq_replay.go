package main

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/dlq"
	"github.com/outboxrouter/outbox-router/internal/textfile"
)

const maxPayloadMiB = 16

func newDLQReplayCommand(c *cli) *cobra.Command {
	var filter filterFlags
	var flags changeFlags
	var payloadFile string
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Decide again on letters, with today's routes and schemas",
		Long: `Decide again on letters, with today's routes and schemas. What passes is sent and closed, and the
events that it held back follow in order. It is safe beside live routers, and safe to interrupt and run again.

With --dlq, each letter is handed back to the consumer that failed on it, and to no other.`,
		Example: `  outbox-router dlq replay --all --dry-run
  outbox-router dlq replay --reason invalid_payload --type OrderPlaced
  outbox-router dlq replay --id 0194a7c0-0000-7000-8000-000000000002 --payload fixed.json
  outbox-router dlq replay --dlq orders.dlq --consumer billing`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := filter.check(cmd); err != nil {
				return err
			}
			payload, err := correctedPayload(cmd, payloadFile, filter.Filter)
			if err != nil {
				return err
			}
			return withOffice(cmd, c, flags.dryRun, func(office dlq.Desk, clearProgress func()) error {
				if payload != nil {
					if err := dlq.CheckCorrection(cmd.Context(), office, filter.Filter); err != nil {
						return fmt.Errorf("--payload: nothing was sent, because %w", err)
					}
				}
				result, err := office.Replay(cmd.Context(), filter.Filter, payload)
				clearProgress()
				if sent := result.Delivered + result.Released; err != nil && cmd.Context().Err() != nil {
					return fmt.Errorf("the replay was interrupted after %d letters; run it again to go on: %w", sent, err)
				} else if err != nil {
					return fmt.Errorf("the replay stopped after %d letters, and the others stay open: %w", sent, err)
				}
				if result.Delivered+result.Failed+result.Blocked+result.ToRouters+result.Released == 0 {
					notef(cmd, "No open letter matches.")
				}
				if _, ofConsumers := office.(*dlq.ConsumerOffice); ofConsumers {
					return flags.print(cmd, replayReport{flags.dryRun, result}, [][]string{{strconv.Itoa(result.Delivered), "handed back to their consumers"}})
				}
				return reportReplay(cmd, flags, result)
			})
		},
	}
	filter.registerWithAll(cmd)
	flags.register(cmd)
	cmd.Flags().StringVar(&payloadFile, "payload", "", "send the JSON in this `FILE` in place of one event's payload, marked as edited")
	return cmd
}

func correctedPayload(cmd *cobra.Command, path string, filter dlq.Filter) ([]byte, error) {
	if !cmd.Flags().Changed("payload") {
		return nil, nil
	}
	if len(filter.IDs) != 1 {
		return nil, usagef("--payload corrects one event; name it with one --id")
	}
	text, err := textfile.Read(path, maxPayloadMiB)
	if err != nil {
		return nil, usagef("--payload: %w", err)
	}
	payload := jsontext.Value(bytes.TrimSpace(text))
	if err := payload.Compact(jsontext.AllowInvalidUTF8(false), jsontext.AllowDuplicateNames(false)); err != nil {
		return nil, usagef("--payload: %s is not one JSON value in UTF-8: %w", path, err)
	}
	return payload, nil
}

type replayReport struct {
	DryRun bool `json:"dry_run"`
	dlq.Replayed
}

func reportReplay(cmd *cobra.Command, flags changeFlags, result dlq.Replayed) error {
	rows := [][]string{
		{strconv.Itoa(result.Delivered), "delivered"},
		{strconv.Itoa(result.Released), "held letters delivered behind them"},
		{strconv.Itoa(result.Failed), "failed again"},
		{strconv.Itoa(result.Blocked), "still wait behind an earlier letter of their key"},
	}
	if result.ToRouters > 0 {
		rows = append(rows, []string{strconv.Itoa(result.ToRouters), "held letters are being sent by the running routers"})
	}
	err := flags.print(cmd, replayReport{flags.dryRun, result}, rows)
	if !flags.asJSON && result.Failed > 0 {
		fmt.Fprintln(cmd.OutOrStdout())
		err = errors.Join(err, writeTable(cmd.OutOrStdout(), groupRows(result.Failures)))
	}
	if left := result.Failed + result.Blocked; left > 0 {
		err = errors.Join(err, fmt.Errorf("%d of the letters stay open; `outbox-router dlq list` says why", left))
	}
	return err
}
