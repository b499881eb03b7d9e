package main

import (
	"bufio"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/dlq"
)

func newDLQDiscardCommand(c *cli) *cobra.Command {
	var filter filterFlags
	var flags changeFlags
	var yes bool
	cmd := &cobra.Command{
		Use:   "discard",
		Short: "Close letters for good, without sending them",
		Long: `Close letters for good, without sending them. Their payloads go with the topic's next compaction, and
a repair does not bring them back. A running router then sends the events that they held back.`,
		Example: "  outbox-router dlq discard --id 0194a7c0-0000-7000-8000-000000000002",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := filter.check(cmd); err != nil {
				return err
			}
			return withOffice(cmd, c, flags.dryRun, func(office dlq.Desk, clearProgress func()) error {
				discarded, err := office.Discard(cmd.Context(), filter.Filter, func(groups []*dlq.Group) error {
					clearProgress()
					if err := writeTable(cmd.ErrOrStderr(), groupRows(groups)); err != nil || yes || flags.dryRun {
						return err
					}
					return confirm(cmd, "These events will never be delivered. Discard them?")
				})
				clearProgress()
				if err != nil {
					return err
				}
				report := struct {
					DryRun    bool `json:"dry_run"`
					Discarded int  `json:"discarded"`
				}{flags.dryRun, discarded}
				return flags.print(cmd, report, [][]string{{strconv.Itoa(discarded), "discarded"}})
			})
		},
	}
	filter.registerWithAll(cmd)
	flags.register(cmd)
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return cmd
}

// confirm asks a question, and fails unless the answer is yes.
func confirm(cmd *cobra.Command, question string) error {
	fmt.Fprint(cmd.ErrOrStderr(), question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no input is no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("nothing was changed; answer y, or give --yes")
}
