package relay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outboxrouter/outbox-router/router"
	"github.com/outboxrouter/outbox-router/schema"
	"github.com/outboxrouter/outbox-router/schema/registry"
)

const (
	parallelReads = 8 // of each kind, so that a hung registry does not keep topics waiting
	readTimeout   = 30 * time.Second
	slowRead      = 2 * time.Second // a read that takes longer is reported as an outage
	failurePause  = 500 * time.Millisecond

	// In the background, one fact is read again each tick, and each at most once in maxAge.
	refreshTick   = 100 * time.Millisecond
	maxAge        = 5 * time.Second
	awaitedMaxAge = 250 * time.Millisecond
	// An absent name that came from a row is forgotten, so that bad rows cannot fill memory.
	forgetAbsent = 30 * time.Second
)

// facts is the cache of topics, subjects and the schemas of raw records. Reads run in the background, one at a time for a name.
type facts struct {
	kafka           *kgo.Client
	registry        *registry.Reader
	deadLetterTopic string
	given           Given
	metrics         *metrics
	slots           map[router.Kind]chan struct{}

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	entries map[factName]*fact
	current *view                     // nil when an entry has changed
	endedAt map[router.Kind]time.Time // of the latest read
}

type factName struct {
	kind router.Kind
	name string
}

func (n factName) id() int {
	id, _ := strconv.Atoi(n.name) // the decoder made the name from a number
	return id
}

func nameOf(basis router.Basis) factName { return factName{basis.Kind, basis.Name} }

type answer struct {
	topic   *router.Topic
	subject *schema.Subject
	raw     *router.RawSchema
	readAt  time.Time // when the read began: nothing registered before then can be missing from it
}

func (a answer) absence() string {
	switch {
	case a.topic != nil:
		return a.topic.Absence
	case a.subject != nil:
		return a.subject.Absence
	case a.raw != nil:
		return a.raw.Absence
	}
	return ""
}

type fact struct {
	answer
	configured  bool
	types       map[string]time.Time // when each event type was first met
	neededSince map[int]time.Time    // when an event first missed a version of it, or with 0 all of it

	done    chan struct{} // of the latest read
	reading bool
	queued  bool // the read waits for its turn
	triedAt time.Time
	err     error // of the latest read that has ended
}

// A view is the facts at one moment. It never changes.
type view struct {
	router.Facts
	answers map[factName]answer
}

func (v *view) readAt(basis router.Basis) time.Time { return v.answers[nameOf(basis)].readAt }

func (v *view) absent(basis router.Basis) bool { return v.answers[nameOf(basis)].absence() != "" }

func (v *view) newer(other *view, basis router.Basis) bool {
	return v.readAt(basis).After(other.readAt(basis))
}

func newFacts(options Options, metrics *metrics) *facts {
	ctx, cancel := context.WithCancel(context.Background())
	return &facts{
		kafka: options.Admin, registry: options.Registry, deadLetterTopic: options.DeadLetterTopic,
		metrics: metrics, ctx: ctx, cancel: cancel, entries: map[factName]*fact{}, endedAt: map[router.Kind]time.Time{},
		slots: map[router.Kind]chan struct{}{
			router.KindTopic:   make(chan struct{}, parallelReads),
			router.KindSubject: make(chan struct{}, parallelReads),
			router.KindSchema:  make(chan struct{}, parallelReads),
		},
	}
}

func (f *facts) close() {
	f.cancel()
	f.running.Wait()
}

func (f *facts) view() *view {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current != nil {
		return f.current
	}
	known := router.Facts{Subjects: schema.Catalog{}, Topics: map[string]*router.Topic{}, Schemas: map[int]*router.RawSchema{}}
	v := &view{known, make(map[factName]answer, len(f.entries))}
	for name, entry := range f.entries {
		v.answers[name] = entry.answer
		switch name.kind {
		case router.KindTopic:
			v.Topics[name.name] = entry.topic
		case router.KindSubject:
			v.Subjects[name.name] = entry.subject
		case router.KindSchema:
			v.Schemas[name.id()] = entry.raw
		}
	}
	f.current = v
	return v
}

func (f *facts) entry(basis router.Basis) *fact {
	entry := f.entries[nameOf(basis)]
	if entry == nil {
		entry = &fact{neededSince: map[int]time.Time{}}
		f.entries[nameOf(basis)] = entry
	}
	entry.configured = entry.configured || basis.Configured
	return entry
}

// refresh starts a read, unless one is under way, began within age, or has just failed.
// The channel closes when the latest read has ended.
func (f *facts) refresh(basis router.Basis, age time.Duration) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	entry := f.entry(basis)
	if entry.err != nil {
		age = max(age, failurePause)
	}
	if !entry.reading && time.Since(entry.triedAt) >= age {
		f.start(nameOf(basis), entry)
	}
	return entry.done
}

func (f *facts) start(name factName, entry *fact) {
	done, previous := make(chan struct{}), entry.answer
	entry.done, entry.reading, entry.queued, entry.triedAt = done, true, true, time.Now()
	f.running.Go(func() {
		defer close(done)
		f.slots[name.kind] <- struct{}{}
		defer func() { <-f.slots[name.kind] }()
		f.mu.Lock()
		entry.queued, entry.triedAt = false, time.Now()
		f.mu.Unlock()
		got, err := f.read(name, previous)
		f.metrics.lookedUp(name.kind, got, err)

		f.mu.Lock()
		defer f.mu.Unlock()
		entry.reading, entry.err, f.endedAt[name.kind] = false, err, time.Now()
		if err != nil {
			return // what we had keeps working
		}
		entry.answer, f.current = got, nil
		if got.absence() == "" {
			maps.DeleteFunc(entry.neededSince, func(version int, _ time.Time) bool {
				return version == 0 || got.subject.Version(version) != nil
			})
		}
	})
}

func (f *facts) read(name factName, previous answer) (got answer, err error) {
	ctx, cancel := context.WithTimeout(f.ctx, readTimeout)
	defer cancel()
	got.readAt = time.Now()
	switch {
	case name.kind == router.KindTopic && f.given.Topic != nil:
		got.topic = f.given.Topic(name.name)
	case name.kind == router.KindTopic:
		got.topic, err = readTopic(ctx, f.kafka, name.name, name.name == f.deadLetterTopic)
	case name.kind == router.KindSchema:
		got.raw, err = f.readRawSchema(ctx, name.id())
	case f.given.Subjects[name.name] != nil:
		got.subject = f.given.Subjects[name.name]
	case f.registry == nil:
		err = errors.New("a route has a subject, and registry.url is not set")
	default:
		got.subject, err = f.registry.Read(ctx, name.name, previous.subject)
	}
	return got, err
}

func (f *facts) readRawSchema(ctx context.Context, id int) (*router.RawSchema, error) {
	if f.registry == nil {
		return &router.RawSchema{Absence: "only a registry can explain; set registry.url, or make the connector's value.converter JsonConverter"}, nil
	}
	version, err := f.registry.ByID(ctx, id, "")
	if errors.Is(err, registry.ErrUnknownID) {
		return &router.RawSchema{Absence: "is not in the registry; registry.url must be the one that the connector's value.converter uses"}, nil
	}
	return &router.RawSchema{Version: version}, err
}

func (f *facts) refreshOldest() {
	f.mu.Lock()
	defer f.mu.Unlock()
	var oldest *fact
	var oldestName factName
	for name, entry := range f.entries {
		age := time.Since(entry.triedAt)
		switch {
		case entry.reading:
		case !entry.configured && (entry.readAt.IsZero() || entry.absence() != ""):
			if age > forgetAbsent {
				delete(f.entries, name)
				f.current = nil
			}
		case entry.raw != nil: // an id keeps its schema
		case age > maxAge && (oldest == nil || entry.triedAt.Before(oldest.triedAt)):
			oldest, oldestName = entry, name
		}
	}
	if oldest != nil {
		f.start(oldestName, oldest)
	}
}

// neededSince starts the patience for an absent name or version, once, and says when it started.
func (f *facts) neededSince(basis router.Basis, version int) time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	entry := f.entry(basis)
	if entry.neededSince[version].IsZero() {
		entry.neededSince[version] = entry.readAt
	}
	return entry.neededSince[version]
}

// firstMet says when an event type was first fetched for a subject, which is now if it never was.
func (f *facts) firstMet(subject router.Basis, eventType string, now time.Time) time.Time {
	const mostTypes, longestType = 1 << 10, 256 // rows choose them
	f.mu.Lock()
	defer f.mu.Unlock()
	entry := f.entry(subject)
	if first, met := entry.types[eventType]; met {
		return first
	}
	if entry.types == nil || len(entry.types) == mostTypes {
		entry.types = map[string]time.Time{}
	}
	if len(eventType) <= longestType {
		entry.types[eventType] = now
	}
	return now
}

// outage says why a name cannot be read at present, if so.
func (f *facts) outage(basis router.Basis) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	entry := f.entry(basis)
	inMovingQueue := entry.queued && time.Since(f.endedAt[basis.Kind]) < slowRead
	if entry.err != nil || !entry.reading || inMovingQueue || time.Since(entry.triedAt) < slowRead {
		return entry.err
	}
	if basis.Kind == router.KindTopic {
		return fmt.Errorf("the brokers have not answered in %s; check kafka.brokers", slowRead)
	}
	return fmt.Errorf("the registry has not answered in %s; check registry.url", slowRead)
}
