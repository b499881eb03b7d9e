package poller

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/table"
	"github.com/outboxrouter/outbox-router/internal/waits"
)

func due(seq int64, key string) (row table.Due) {
	row.Seq, row.Key = seq, key
	return row
}

// Users' groups keep this form between releases, so it must stay readable.
const storedMetadata = `{"outbox_router":1,"receipts":[{"steps":"0A8CBA==","sum":7}]}`

func TestStoredReceipts(t *testing.T) {
	want := []receipt{{Seqs: []int64{1000, 1001, 1003}, Sum: 7}}
	if got, _ := readReceipts(storedMetadata); !cmp.Equal(want, got) || writeReceipts(want) != storedMetadata {
		t.Errorf("read %v, written %s", got, writeReceipts(want))
	}
	if got, newer := readReceipts(`{"outbox_router":2}`); got != nil || !newer {
		t.Errorf("a newer format gives %v, %v", got, newer)
	}
}

func TestTwoFullReceiptsFitTheBrokersLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 200 {
		rows, seq, gap := make([]table.Due, batchRows), random.Int64N(1<<50), int64(1)<<random.IntN(40)
		for i := range rows {
			seq += 1 + random.Int64N(gap)
			rows[i].Seq = seq
		}
		settled, share := receipt{Sum: 1<<32 - 1}, random.Float64()+0.5
		for _, row := range rows[:fitReceipt(rows)] {
			if random.Float64() < share {
				settled.Seqs = append(settled.Seqs, row.Seq)
			}
		}
		text := writeReceipts([]receipt{settled, settled})
		if read, _ := readReceipts(text); len(text) > 4096 || !cmp.Equal(read[1], settled) {
			t.Fatalf("%d bytes for %d rows", len(text), len(settled.Seqs))
		}
	}
}

func FuzzReadReceipts(f *testing.F) {
	f.Add(storedMetadata)
	f.Fuzz(func(t *testing.T, text string) {
		first, _ := readReceipts(text)
		if again, _ := readReceipts(writeReceipts(first)); !cmp.Equal(first, again) {
			t.Errorf("%v is read back as %v", first, again)
		}
	})
}

func TestRowThatIsNotDueHoldsBackTheRestOfItsKey(t *testing.T) {
	waiting, now, later := backoffs{}, time.Now(), due(3, "a")
	later.Wait = time.Hour
	var seqs []int64
	for _, row := range waiting.admit([]table.Due{due(1, "a"), due(2, "b"), later, due(4, "a"), due(5, "b")}, now) {
		seqs = append(seqs, row.Seq)
	}
	if !cmp.Equal(seqs, []int64{1, 2, 5}) || !cmp.Equal(waiting.keys(now), []string{"a"}) || len(waiting.keys(now.Add(longestBackoff))) != 0 {
		t.Errorf("admitted %v; waiting %v", seqs, waiting)
	}
}

func TestOnlyAKeysFirstUnsentRowCountsAnAttempt(t *testing.T) {
	second := due(2, "a")
	second.Attempts = 2
	b, waiting := newBatch([]table.Due{due(1, "a"), second, due(3, "a"), due(4, "b")}), backoffs{}
	b.keys[0].Events[0].Outcome, b.keys[0].Wait, b.keys[1].Events[0].Outcome = relay.Routed, &waits.Wait{Why: "down"}, relay.Routed
	want := []table.Mark{{Seq: 1, Status: table.Published}, {Seq: 2, Status: table.Pending, Error: "down", Retry: 4 * firstBackoff}, {Seq: 4, Status: table.Published}}
	if diff := cmp.Diff(want, b.marks(waiting, time.Now())); diff != "" || len(waiting) != 1 || !cmp.Equal(b.receipt().Seqs, []int64{1, 4}) {
		t.Errorf("waiting %v, receipt %v, marks (-want +got):\n%s", waiting, b.receipt(), diff)
	}
}
