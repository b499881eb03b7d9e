package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAReplayRidesOutAFailedJoinButNotAMissingRight(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	config := configFlag(t, fmt.Sprintf("kafka: {brokers: [%q]}\n", cluster.ListenAddrs()[0])+uncheckedRoute)
	invoke(t, "topics", "apply", config).expect(exitOK)
	replayAfter := func(refusal *kerr.Error) outcome {
		cluster.ControlKey(int16(kmsg.JoinGroup), func(request kmsg.Request) (kmsg.Response, error, bool) {
			response := request.ResponseKind().(*kmsg.JoinGroupResponse)
			response.ErrorCode = refusal.Code
			return response, nil, true
		})
		return invoke(t, "dlq", "replay", "--all", config)
	}
	replayAfter(kerr.UnknownServerError).expect(exitOK, "No open letter")
	if got := replayAfter(kerr.GroupAuthorizationFailed).expect(exitFailure, "-replay", "lacks the right"); strings.Contains(got.stderr, "again") {
		t.Error(got.stderr)
	}
}
