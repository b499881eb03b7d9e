package audit

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/internal/table"
	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/router/deadletter"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

// An identity tells events apart. The id alone does not: a restored database issues serial ids again.
type identity struct {
	id     string
	millis int64 // of the event's time; some settings of the connector keep no more
}

// anyTime stands for the time in one of EventRouter's records, which have none. Only a uuid can do without.
const anyTime = math.MinInt64

func identify(id, eventTime []byte) identity {
	var at time.Time
	if at.UnmarshalText(eventTime) != nil {
		at = time.Time{} // as for a row that has no finite time
	}
	return identity{string(id), at.UnixMilli()}
}

func (i identity) time() time.Time { return time.UnixMilli(i.millis).UTC() }

func ofRow(head *table.Head) identity { return identity{head.ID, head.CreatedAt.UnixMilli()} }

func ofRecord(record *kgo.Record) identity {
	id, at := header(record, event.HeaderID), header(record, event.HeaderTime)
	if id == nil {
		if id = header(record, router.EventRouterID); at == nil && uuid.Validate(string(id)) == nil { // it was sent before a cut-over
			return identity{string(id), anyTime}
		}
	}
	return identify(id, at)
}

func ofLetter(letter *deadletter.Letter) identity {
	return identify(event.HeaderValue(letter.EventHeaders, event.HeaderID), event.HeaderValue(letter.EventHeaders, event.HeaderTime))
}

func header(record *kgo.Record, name string) []byte {
	for i := range record.Headers {
		if record.Headers[i].Key == name {
			return record.Headers[i].Value
		}
	}
	return nil
}

// rawRows wraps a visitor of rows as one of raw records. Skipped is set for a snapshot's PUBLISHED row.
func (t *Topology) rawRows(ctx context.Context, visit func(record *kgo.Record, row identity, skipped bool)) visitor {
	reader := t.Relay.NewRawReader()
	return func(records []*kgo.Record) (bool, error) {
		for _, record := range records {
			change, err := reader.Read(ctx, record.Value)
			if err != nil {
				return false, fmt.Errorf("a record of topic %s cannot be decoded: %w", record.Topic, err)
			}
			if change != nil && (change.Skip == "" || change.Skip == debezium.Published) {
				visit(record, identify(change.Row.ID, change.Row.CreatedAt), change.Skip != "")
			}
		}
		return true, nil
	}
}

// rowsOf finds the rows of those events that have one.
func rowsOf(ctx context.Context, in Table, events []identity) (map[identity]*table.Head, error) {
	ids := make([]string, len(events))
	for i := range events {
		ids[i] = events[i].id
	}
	heads, err := in.Heads(ctx, ids)
	rows := make(map[identity]*table.Head, len(heads))
	for i := range heads {
		rows[ofRow(&heads[i])], rows[identity{heads[i].ID, anyTime}] = &heads[i], &heads[i]
	}
	return rows, err
}
