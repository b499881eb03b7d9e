package app_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/outboxrouter/outbox-router/internal/dlq"
)

func TestALetterOfANewerFormatStaysAsItIsAndHoldsItsKey(t *testing.T) {
	r := lettersRig(t, strings.ReplaceAll(storedLetters, `"row/1"`, `"row/2"`))
	written := len(r.read(letterTopic))
	_, replayed := r.office(false).Replay(r.Context(), byID(storedID(5)), nil)
	_, discarded := r.office(false).Discard(r.Context(), byID(storedID(5)), func([]*dlq.Group) error { return nil })
	for _, err := range []error{replayed, discarded} {
		if !strings.Contains(fmt.Sprint(err), `"row/2"; use a newer one`) || len(r.read(letterTopic)) != written {
			t.Errorf("got %v, and %d more records", err, len(r.read(letterTopic))-written)
		}
	}
	r.insertLater(r.good("d"))
	r.route()
	r.replay(false, byID(storedID(1)), nil, dlq.Replayed{Delivered: 1, Released: 1})
	r.expect("orders", idsByKey{"a": {storedID(1), storedID(2)}}, reasonsByID{storedID(5): "invalid_payload", "1": "held"})
}

func TestARouterDoesNotReleaseALetterOfANewerFormat(t *testing.T) {
	held := regexp.MustCompile(`.*"dlq_reason","held".*`).FindString(storedLetters)
	r := lettersRig(t, strings.ReplaceAll(held, `"debezium/1"`, `"debezium/2"`))
	r.insertLater(r.good("a"), r.good("b"))
	in := r.start(usualRoutes)
	r.settle()
	in.awaitUnready(`"debezium/2"; use a newer one`)
	r.expect("orders", idsByKey{"b": {"2"}}, reasonsByID{storedID(2): "held", "1": "held"})
}

func TestANewerRecordOfTheRawTopicsIsNamed(t *testing.T) {
	r := newRig(t)
	r.commitMetadata(group+"-sources", letterTopic, -1, `{"outbox_router":2,"topics":[]}`)
	r.insert(r.good("a"))
	r.start(usualRoutes).awaitLog("a newer release has recorded the raw topics")
	r.settle()
	r.expect("orders", idsByKey{"a": {"1"}}, reasonsByID{})
}
