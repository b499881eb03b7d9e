package witness_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/segmentio/kafka-go"

	"github.com/outboxrouter/outbox-router/e2e/witness"
)

func TestAuditCatchesPlantedFaults(t *testing.T) {
	type records = []witness.Record
	type counts = map[witness.Fault]int
	// Java's murmur2 gives 479470107 for abc and -790332482 for foobar: partitions 3 and 0 of 6.
	partitions := map[string]int{"abc": 3, "foobar": 0}
	committed := []struct{ id, key string }{{"a1", "abc"}, {"a2", "abc"}, {"a3", "abc"}, {"f1", "foobar"}}
	replayed := kafka.Header{Key: "replay_count", Value: []byte("1")}

	tests := map[string]struct {
		plant func(r records) records
		want  counts
	}{
		"nothing":                {func(r records) records { return r }, counts{}},
		"another key goes first": {func(r records) records { return records{r[3], r[0], r[1], r[2]} }, counts{}},
		"loss":                   {func(r records) records { return slices.Delete(r, 1, 2) }, counts{witness.Lost: 1}},
		"total loss":             {func(records) records { return nil }, counts{witness.Lost: 4}},
		"a late duplicate":       {func(r records) records { return append(r, r[0]) }, counts{witness.Duplicated: 1}},
		"a duplicate hides loss": {func(r records) records { r[1] = r[0]; return r }, counts{witness.Lost: 1, witness.Duplicated: 1}},
		"disorder":               {func(r records) records { return records{r[1], r[0], r[2], r[3]} }, counts{witness.OutOfOrder: 1}},
		"an unknown id":          {func(r records) records { r[0].Headers[0].Value = []byte("x"); return r }, counts{witness.Lost: 1, witness.Invented: 1}},
		"another partition":      {func(r records) records { r[3].Partition = 1; return r }, counts{witness.Misplaced: 1}},
		"another key":            {func(r records) records { r[3].Key, r[3].Partition = r[0].Key, 3; return r }, counts{witness.Altered: 1}},
		"another payload":        {func(r records) records { r[0].Value = r[1].Value; return r }, counts{witness.Altered: 1}},
		"another schema":         {func(r records) records { r[0].Value[4] = 8; return r }, counts{witness.Altered: 1}},
		"a missing header":       {func(r records) records { r[0].Headers = r[0].Headers[:1]; return r }, counts{witness.Altered: 1}},
		"a repeated header":      {func(r records) records { r[0].Headers = append(r[0].Headers, r[0].Headers[1]); return r }, counts{witness.Altered: 1}},
		"a replay":               {func(r records) records { r[0].Headers = append(r[0].Headers, replayed); return r }, counts{witness.Replayed: 1}},
		"an altered replay":      {func(r records) records { r[0].Headers[1] = replayed; return r }, counts{witness.Altered: 1}},
		"a time that is not UTC": {func(r records) records { r[0].Headers[1].Value = []byte("2026-01-02T04:04:05.6+01:00"); return r }, counts{witness.Altered: 1}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			ledger := witness.NewLedger()
			var clean records
			for _, c := range committed {
				ledger.Add(witness.Event{
					Key: c.key, Payload: "payload " + c.id,
					Headers: map[string]string{"event_id": c.id, "event_time": "2026-01-02T03:04:05.6Z"},
				})
				clean = append(clean, witness.Record{
					Key: []byte(c.key), Partition: partitions[c.key], Partitions: 6,
					Value:   []byte("\x00\x00\x00\x00\x07payload " + c.id),
					Headers: []kafka.Header{{Key: "event_id", Value: []byte(c.id)}, {Key: "event_time", Value: []byte("2026-01-02T03:04:05.600000Z")}},
				})
			}
			audit := ledger.Audit(witness.Framed(7, witness.Verbatim))
			for _, record := range test.plant(clean) {
				audit.See(record)
			}
			findings := audit.Finish()
			got := counts{}
			for fault, finding := range findings {
				got[fault] = finding.Count
			}
			if !maps.Equal(got, test.want) || (findings.Err() == nil) != (len(test.want) == 0) {
				t.Errorf("found %v, want %v: %v", got, test.want, findings.Err())
			}
			if err := findings.Err(slices.Collect(maps.Keys(test.want))...); err != nil {
				t.Errorf("tolerated faults were reported: %v", err)
			}
		})
	}
}
