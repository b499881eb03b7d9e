package poller

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/outboxrouter/outbox-router/internal/relay"
	"github.com/outboxrouter/outbox-router/internal/table"
)

// Kafka and PostgreSQL share no transaction. Under exactly_once, each Kafka transaction therefore
// commits receipts for the rows that may not be marked yet, and the next instance marks those first.
type receipt struct {
	Seqs []int64
	Sum  uint32 // of the ids' checksums, since a restored database gives seqs to other rows
}

func (r *receipt) add(head *table.Head) {
	r.Seqs, r.Sum = append(r.Seqs, head.Seq), r.Sum+crc32.ChecksumIEEE([]byte(head.ID))
}

const (
	receiptFormat = 1
	// Two receipts, in base64, must fit the brokers' usual 4096 bytes of offset metadata.
	receiptBytes = 1400
)

type storedReceipts struct {
	Format   int             `json:"outbox_router"`
	Receipts []storedReceipt `json:"receipts"`
}

type storedReceipt struct {
	Steps []byte `json:"steps"` // from each seq to the next, as varints
	Sum   uint32 `json:"sum"`
}

// fitReceipt says how many of the rows one receipt can name. Leaving some out never makes it longer.
func fitReceipt(rows []table.Due) int {
	var steps []byte
	var last int64
	for i := range rows {
		if steps, last = binary.AppendVarint(steps, rows[i].Seq-last), rows[i].Seq; len(steps) > receiptBytes {
			return i
		}
	}
	return len(rows)
}

func writeReceipts(receipts []receipt) string {
	stored := storedReceipts{Format: receiptFormat}
	for _, r := range receipts {
		var steps []byte
		var last int64
		for _, seq := range r.Seqs {
			steps, last = binary.AppendVarint(steps, seq-last), seq
		}
		stored.Receipts = append(stored.Receipts, storedReceipt{steps, r.Sum})
	}
	text, _ := json.Marshal(stored) // nothing in it can fail to marshal
	return string(text)
}

// readReceipts gives none for metadata that is not ours: the rows are then sent again.
func readReceipts(metadata string) (receipts []receipt, newer bool) {
	var stored storedReceipts
	if json.Unmarshal([]byte(metadata), &stored) != nil || stored.Format != receiptFormat {
		return nil, stored.Format > receiptFormat
	}
	for _, one := range stored.Receipts {
		r, last := receipt{Sum: one.Sum}, int64(0)
		for step, n := binary.Varint(one.Steps); n > 0; step, n = binary.Varint(one.Steps) {
			last, one.Steps = last+step, one.Steps[n:]
			r.Seqs = append(r.Seqs, last)
		}
		receipts = append(receipts, r)
	}
	return receipts, false
}

// progress commits the given receipts, and that of the batch that is being marked.
func (t *term) progress(receipts ...receipt) relay.Progress {
	if t.marking != nil {
		receipts = append(receipts, t.marking.receipt)
	}
	t.receipts = receipts
	return relay.Progress{Group: t.Group, Member: t.member, Offsets: []relay.Offset{{
		Topic: t.DeadLetterTopic, EpochOffset: kgo.EpochOffset{Epoch: -1, Offset: -1}, Metadata: writeReceipts(receipts),
	}}}
}

// honour marks the rows that the last instance sent and did not mark.
func (t *term) honour(ctx context.Context, metadata string) error {
	receipts, newer := readReceipts(metadata)
	if newer {
		t.Log.Warn("a newer release has written the group's receipts; its last events may be sent again")
	}
	for _, r := range receipts {
		heads, err := t.table.HeadsBySeq(ctx, r.Seqs)
		if err != nil {
			return err
		}
		var found receipt
		var marks []table.Mark
		for i := range heads {
			found.add(&heads[i])
			mark := table.Mark{Seq: heads[i].Seq, Status: table.Published}
			if _, open := t.Ledger.Find(t.table.Origin(&heads[i])); open {
				mark.Status, mark.Error = table.Failed, "see `outbox-router dlq show "+heads[i].ID+"`"
			}
			marks = append(marks, mark)
		}
		// A batch is marked all at once, so a row that is pending among marked ones was reset on purpose.
		if found.Sum == r.Sum && !slices.ContainsFunc(heads, func(head table.Head) bool { return head.Status != table.Pending }) {
			if err := t.table.Mark(ctx, table.Pending, marks); err != nil {
				return err
			}
		}
	}
	t.receipts = receipts
	return nil
}

// clearReceipts withdraws the receipts once all is marked, so that a row that is reset later is sent.
// Only a term's end may do so: arriving late, such a commit would erase the receipts of a later batch.
func (t *term) clearReceipts(ctx context.Context) {
	if len(t.receipts) == 0 || t.marking != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, sessionTimeout)
	defer cancel()
	none := map[string]map[int32]kgo.EpochOffset{t.DeadLetterTopic: {0: {Epoch: -1, Offset: -1}}}
	t.member.CommitOffsetsSync(ctx, none, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, _ *kmsg.OffsetCommitResponse, err error) {
		if err == nil {
			t.receipts = nil
		}
	})
}
