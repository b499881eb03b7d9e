package topics_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/outboxrouter/outbox-router/internal/topics"
)

type config = map[string]string

func describe(step topics.Step) string {
	text := fmt.Sprintf("%s %dx%d", step.Action, step.Partitions, step.Replication)
	for _, change := range step.Changes {
		text += " " + change.Key + "=" + change.To
	}
	return text
}

func TestPlan(t *testing.T) {
	existing := func(partitions int32, replication int16, settings config) *topics.State {
		return &topics.State{Partitions: partitions, Replication: replication, Config: settings}
	}
	soundLetters := config{
		"cleanup.policy": "compact", "retention.ms": "-1", "max.compaction.lag.ms": "1000",
		"max.message.bytes": "9000000", "min.insync.replicas": "3",
	}
	for name, test := range map[string]struct {
		spec          topics.Spec
		brokers       int
		current       *topics.State
		want, problem string
	}{
		"one broker":   {spec: topics.Spec{Role: topics.Business}, brokers: 1, want: "create 6x1 min.insync.replicas=1"},
		"two brokers":  {spec: topics.Spec{Role: topics.Business}, brokers: 2, want: "create 6x2 min.insync.replicas=1"},
		"many brokers": {spec: topics.Spec{Role: topics.Business}, brokers: 9, want: "create 6x3 min.insync.replicas=2"},
		"too few brokers": {
			spec: topics.Spec{Role: topics.Business, Replication: 3}, brokers: 1, want: "none 6x3", problem: "the cluster has 1",
		},
		"a new topic that would refuse writes": {
			spec: topics.Spec{Role: topics.Business, Config: config{"min.insync.replicas": "2"}}, brokers: 1,
			want: "none 6x1", problem: "more than its replication",
		},
		"an old topic that would refuse writes": {
			spec: topics.Spec{Role: topics.Business, Config: config{"min.insync.replicas": "2"}}, current: existing(6, 1, nil),
			want: "none 6x1", problem: "more than its replication",
		},
		"defaults leave a business topic alone": {
			spec: topics.Spec{Role: topics.Business}, current: existing(2, 3, config{"min.insync.replicas": "1"}), want: "none 2x3",
		},
		"a raw topic is made safe and keeps its retention": {
			spec:    topics.Spec{Role: topics.Raw},
			current: existing(1, 3, config{"cleanup.policy": "compact", "retention.ms": "-1", "max.message.bytes": "1000"}),
			want:    "update 1x3 cleanup.policy=delete max.message.bytes=1048588 min.insync.replicas=2",
		},
		"letters never expire": {
			spec:    topics.Spec{Role: topics.DeadLetter},
			current: existing(1, 1, config{"cleanup.policy": "delete", "max.compaction.lag.ms": "9223372036854775807", "min.insync.replicas": "1"}),
			want:    "update 1x1 cleanup.policy=compact max.compaction.lag.ms=86400000 max.message.bytes=4194304 retention.ms=-1",
		},
		"safer values stay": {spec: topics.Spec{Role: topics.DeadLetter}, current: existing(1, 3, soundLetters), want: "none 1x3"},
		"a topic in use is not compacted unasked": {
			spec: topics.Spec{Role: topics.DeadLetter}, current: &topics.State{Partitions: 1, Replication: 1, Used: true, Config: config{"cleanup.policy": "delete"}},
			want: "update 1x1 max.compaction.lag.ms=86400000 max.message.bytes=4194304 min.insync.replicas=1 retention.ms=-1", problem: "holds records",
		},
		"letters keep their partitions": {
			spec: topics.Spec{Role: topics.DeadLetter, Partitions: 2}, current: existing(1, 3, soundLetters), want: "none 1x3", problem: "open letters",
		},
		"fewer partitions": {
			spec: topics.Spec{Role: topics.Business, Partitions: 2}, current: existing(4, 1, nil), want: "none 4x1", problem: "cannot remove",
		},
		"other replication": {
			spec: topics.Spec{Role: topics.Business, Replication: 3}, current: existing(4, 1, nil), want: "none 4x1", problem: "reassign",
		},
	} {
		t.Run(name, func(t *testing.T) {
			test.spec.Name = "t"
			cluster := topics.Cluster{Brokers: test.brokers}
			if test.current != nil {
				cluster.Topics = map[string]topics.State{"t": *test.current}
			}
			step := topics.Plan([]topics.Spec{test.spec}, cluster, []string{"t"})[0]
			problems := strings.Join(step.Problems, "\n")
			if describe(step) != test.want || !strings.Contains(problems, test.problem) || (problems == "") != (test.problem == "") {
				t.Errorf("got %q and %q, want %q and %q", describe(step), problems, test.want, test.problem)
			}
		})
	}
}

func TestLettersHaveRoomForTheLargestRawRecord(t *testing.T) {
	specs := []topics.Spec{{Name: "dlq", Role: topics.DeadLetter}, {Name: "raw", Role: topics.Raw}}
	cluster := topics.Cluster{Brokers: 1, Topics: map[string]topics.State{"raw": {Config: config{"max.message.bytes": "10000000"}}}}
	if got := describe(topics.Plan(specs, cluster, nil)[0]); !strings.Contains(got, "max.message.bytes=20000000") {
		t.Error(got)
	}
}
