package stream

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/router/debezium"
)

// Users' groups keep this form between releases, so it must stay readable.
const storedMetadata = `{"outbox_router":1,"offset":90,"topic_id":"ab000000000000000000000000000000","floor":7,"mark":[18446744073709551615,22],"mark_at":88}`

func TestStoredPosition(t *testing.T) {
	at := kgo.EpochOffset{Epoch: 2, Offset: 90}
	want := position{at, [16]byte{0xab}, bookmark{7, debezium.Sequence{PreviousCommit: 1<<64 - 1, LSN: 22}, 88}}
	if got, err := readPosition(at, storedMetadata); got != want || err != nil || want.metadata() != storedMetadata {
		t.Errorf("read %+v, %v; written %s", got, err, want.metadata())
	}
}

func TestOtherMetadataMovesTheFloorToTheOffset(t *testing.T) {
	at := kgo.EpochOffset{Offset: 91}
	for text, wantErr := range map[string]error{
		"": nil, "consumer-1-6f1c": nil, `{"offset":91}`: nil, storedMetadata: nil, `{"outbox_router":2,"offset":{"new":true}}`: errNewerMetadata,
	} {
		if got, err := readPosition(at, text); got != (position{EpochOffset: at, bookmark: bookmark{floor: 91, markAt: 91}}) || !errors.Is(err, wantErr) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
}

func FuzzReadPosition(f *testing.F) {
	f.Add(int64(90), storedMetadata)
	f.Fuzz(func(t *testing.T, offset int64, text string) {
		first, _ := readPosition(kgo.EpochOffset{Offset: offset}, text)
		if again, err := readPosition(first.EpochOffset, first.metadata()); again != first || err != nil || first.Offset != offset {
			t.Errorf("%+v is read back as %+v, %v", first, again, err)
		}
	})
}
