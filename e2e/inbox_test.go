package e2e

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/outboxrouter/outbox-router/event"
	"github.com/outboxrouter/outbox-router/inbox"
	"github.com/outboxrouter/outbox-router/outbox"
)

func testInboxGivesOneEffect(t *testing.T, db *appDatabase) {
	onPgx, err := inbox.New(db.app, inbox.Config{Consumer: "pgx"})
	check(t, err)
	testOnce[pgx.Tx](t, db, onPgx, outbox.New(outbox.Config{}))
	onSQL, err := inbox.NewSQL(db.appSQL, inbox.Config{Consumer: "sql"})
	check(t, err)
	testOnce[*sql.Tx](t, db, onSQL, outbox.NewSQL(outbox.Config{}))
}

func testOnce[Tx any](t *testing.T, db *appDatabase, in *inbox.Inbox[Tx], events *outbox.Writer[Tx]) {
	cause := event.Event{ID: "e-1", Metadata: event.Metadata{CorrelationID: "c"}}
	effect := outbox.Event{Type: "FollowedUp", Key: in.Consumer()}
	once := func(then func() error) (bool, error) {
		return in.Once(t.Context(), cause, func(ctx context.Context, tx Tx) error {
			_, err := events.WriteTx(ctx, tx, effect)
			return errors.Join(err, then())
		})
	}

	refusal := errors.New("no")
	if handled, err := once(func() error { return refusal }); handled || !errors.Is(err, refusal) {
		t.Fatalf("a failure gave %v, %v", handled, err)
	}
	func() {
		defer func() { _ = recover() }()
		_, err := once(func() error { panic(refusal) })
		t.Error("the panic became", err)
	}()
	db.table.RequireNotWritten(t, effect)

	var rival errgroup.Group
	var rivalHandled bool
	handled, err := once(func() error {
		rival.Go(func() (err error) {
			rivalHandled, err = once(func() error { return nil })
			return err
		})
		db.awaitBlocked()
		return nil
	})
	if check(t, errors.Join(err, rival.Wait())); !handled || rivalHandled {
		t.Errorf("of two at once, the first says %v and the second %v", handled, rivalHandled)
	}
	if headers := db.table.RequireWritten(t, effect).Headers; headers["causation_id"] != "e-1" || headers["correlation_id"] != "c" {
		t.Errorf("the follow-up has %v", headers)
	}
}

func testInboxPrunesOnlyItsOwnOldRecords(t *testing.T, db *appDatabase) {
	db.exec(`INSERT INTO event_inbox SELECT consumer, days || '-' || n, now() - days * interval '1 day'
		FROM unnest('{billing,mail}'::text[]) consumer, unnest('{29,31}'::int[]) days, generate_series(1, 6000) n`)
	in, err := inbox.New(db.app, inbox.Config{Consumer: "billing"})
	check(t, err)
	if pruned, err := in.Prune(t.Context()); pruned != 6000 || err != nil {
		t.Errorf("pruned %d: %v", pruned, err)
	}
	db.expect("18000", "SELECT count(*) FROM event_inbox")
	db.expect("0", "SELECT count(*) FROM event_inbox WHERE consumer = 'billing' AND event_id LIKE '31-%'")
}
