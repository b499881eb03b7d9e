package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Apply carries the steps out. One that fails gains a problem, and does not stop the others.
func Apply(ctx context.Context, admin *kadm.Client, steps []Step) {
	var created []string
	for i, step := range steps {
		var err error
		switch step.Action {
		case Create:
			err = create(ctx, admin, step)
		case Update:
			err = update(ctx, admin, step)
		case None:
		}
		switch {
		case errors.Is(err, kerr.TopicAlreadyExists): // Another instance was quicker.
			steps[i].Action, steps[i].Changes = None, nil
		case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.ClusterAuthorizationFailed):
			steps[i].problemf("could not %s it: %v; use a login that may Create, Alter and AlterConfigs it", step.Action, err)
		case err != nil:
			steps[i].problemf("could not %s it: %v; check its settings under topics, and run the command again", step.Action, err)
		case step.Action == Create:
			created = append(created, step.Topic)
		}
	}
	if len(created) > 0 {
		awaitVisible(ctx, admin, created)
	}
}

// awaitVisible gives the brokers time to learn of new topics, so that the next command finds them.
// The topics exist whether or not it succeeds.
func awaitVisible(ctx context.Context, admin *kadm.Client, names []string) {
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		configs, err := admin.DescribeTopicConfigs(ctx, names...)
		for _, config := range configs {
			err = cmp.Or(err, config.Err)
		}
		if !errors.Is(err, kerr.UnknownTopicOrPartition) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(10*time.Second))
}

func create(ctx context.Context, admin *kadm.Client, step Step) error {
	config := map[string]*string{}
	for _, change := range step.Changes {
		config[change.Key] = &change.To
	}
	response, err := admin.CreateTopic(ctx, step.Partitions, step.Replication, config, step.Topic)
	return withDetail(err, response.ErrMessage)
}

func update(ctx context.Context, admin *kadm.Client, step Step) error {
	if len(step.Changes) > 0 {
		alterations := make([]kadm.AlterConfig, len(step.Changes))
		for i, change := range step.Changes {
			alterations[i] = kadm.AlterConfig{Op: kadm.SetConfig, Name: change.Key, Value: &change.To}
		}
		responses, err := admin.AlterTopicConfigs(ctx, alterations, step.Topic)
		response, missing := responses.On(step.Topic, nil)
		if err := cmp.Or(err, missing, response.Err); err != nil {
			return withDetail(err, response.ErrMessage)
		}
	}
	if step.AddPartitions == 0 {
		return nil
	}
	responses, err := admin.UpdatePartitions(ctx, int(step.Partitions), step.Topic)
	response, missing := responses.On(step.Topic, nil)
	return withDetail(cmp.Or(err, missing, response.Err), response.ErrMessage)
}

func withDetail(err error, detail string) error {
	if err == nil || detail == "" {
		return err
	}
	return fmt.Errorf("%w (%s)", err, detail)
}
