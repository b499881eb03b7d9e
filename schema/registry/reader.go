// Package registry reads subjects from a Confluent-compatible Schema Registry and compiles them.
package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/sync/errgroup"

	"github.com/outboxrouter/outbox-router/schema"
)

const (
	latestVersion    = -1
	parallelRequests = 16 // the client allows no more, over all subjects
)

var errEmpty = errors.New("the registry has come back empty; restore its schemas")

// A Reader reads subjects. It never registers anything.
type Reader struct {
	client      *sr.Client
	hadSubjects atomic.Bool
}

// NewReader returns a reader on the client.
func NewReader(client *sr.Client) *Reader { return &Reader{client: client} }

// Ping checks that the registry answers and takes our credentials.
func (r *Reader) Ping(ctx context.Context) error {
	_, err := r.client.Subjects(ctx)
	return Explain(err)
}

// Read gives the registry's present answer about a subject, which may be that it is absent. An error
// means that there is no answer to trust. Previous is the last answer, if any: its versions are reused.
func (r *Reader) Read(ctx context.Context, name string, previous *schema.Subject) (*schema.Subject, error) {
	var known []schema.Version
	if previous != nil {
		known = previous.Versions
	}
	var numbers []int
	var listing errgroup.Group
	listing.Go(func() (err error) {
		numbers, err = r.client.SubjectVersions(ctx, name)
		return err
	})
	latest, err := r.client.SchemaByVersion(ctx, name, latestVersion)
	listErr := listing.Wait()
	if err != nil {
		return r.absent(ctx, name, len(known) > 0, err)
	}
	r.hadSubjects.Store(true)
	if isNotFound(listErr) { // it was registered between the two answers
		numbers, listErr = r.client.SubjectVersions(ctx, name)
	}
	if listErr != nil {
		return nil, Explain(listErr)
	}
	versions, err := r.versions(ctx, name, append(numbers, latest.Version), latest, known)
	if err != nil {
		return nil, Explain(err)
	}
	return &schema.Subject{Name: name, Versions: versions}, nil
}

// versions gives those with these numbers, newest first, and fetches only what is not known.
func (r *Reader) versions(ctx context.Context, name string, numbers []int, latest sr.SubjectSchema, known []schema.Version) ([]schema.Version, error) {
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	slices.Reverse(numbers)
	fetch := func(ctx context.Context, number int) (sr.SubjectSchema, error) {
		if number == latest.Version {
			return latest, nil
		}
		return r.client.SchemaByVersion(ctx, name, number)
	}

	// A registry that was rebuilt may give old numbers and ids to other schemas. The newest known version speaks for all.
	reusable := map[int]schema.Version{}
	if at := slices.IndexFunc(known, func(v schema.Version) bool { return slices.Contains(numbers, v.Number) }); at >= 0 {
		now, err := fetch(ctx, known[at].Number)
		if err != nil {
			return nil, err
		}
		for _, v := range known {
			if now.ID == known[at].ID && now.Schema.Schema == known[at].Text && !errors.Is(v.Unusable, errReferenceGone) {
				reusable[v.Number] = v
			}
		}
	}
	versions := make([]schema.Version, len(numbers))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, number := range numbers {
		if v, found := reusable[number]; found {
			versions[i] = v
			continue
		}
		group.Go(func() error {
			registered, err := fetch(ctx, number)
			if err == nil {
				versions[i], err = r.compile(ctx, name, registered)
			}
			return err
		})
	}
	return versions, group.Wait()
}

func isNotFound(err error) bool {
	response, ok := errors.AsType[*sr.ResponseError](err)
	return ok && (response.ErrorCode == sr.ErrSubjectNotFound.Code || response.ErrorCode == sr.ErrVersionNotFound.Code)
}

// absent tells an answer about this subject from an outage, a refused login, a proxy's 404 or a
// registry that has lost its data. Only the first may lead to a dead letter.
func (r *Reader) absent(ctx context.Context, name string, wasKnown bool, err error) (*schema.Subject, error) {
	response, ok := errors.AsType[*sr.ResponseError](err)
	if !ok || !aboutTheRequest(response.StatusCode) {
		return nil, Explain(err)
	}
	notFound := isNotFound(err)
	switch {
	case wasKnown:
		if err := r.checkNotEmpty(ctx); err != nil {
			return nil, err
		}
		if !notFound {
			return nil, Explain(err)
		}
	case !notFound:
		if err := r.Ping(ctx); err != nil {
			return nil, err
		}
	case r.hadSubjects.Load():
		// Any other failure leaves the answer standing: the account may be unable to list subjects.
		if err := r.checkNotEmpty(ctx); errors.Is(err, errEmpty) {
			return nil, err
		}
	}
	absence := "is not in the registry; register its schema, for example with `outbox-router schemas register`"
	if !notFound {
		absence = fmt.Sprintf("is refused by the registry (HTTP %d); check its name, and that the router's account may read it", response.StatusCode)
	}
	return &schema.Subject{Name: name, Absence: absence}, nil
}

// checkNotEmpty guards against taking the loss of a registry's data for an answer.
func (r *Reader) checkNotEmpty(ctx context.Context) error {
	subjects, err := r.client.Subjects(ctx)
	if err == nil && len(subjects) == 0 {
		return errEmpty
	}
	return Explain(err)
}

func aboutTheRequest(status int) bool {
	return slices.Contains([]int{
		http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusRequestURITooLong, http.StatusUnprocessableEntity,
	}, status)
}

// Explain words a failed request for an operator. It leaves out the response's body, which may be a proxy's whole error page.
func Explain(err error) error {
	response, ok := errors.AsType[*sr.ResponseError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
		return nil
	case untrusted:
		return fmt.Errorf("we do not trust the registry's certificate; check registry.tls.ca_file, and the host in registry.url: %w", err)
	case network != nil && network.Op == "remote error":
		return fmt.Errorf("the registry refuses our certificate; check registry.tls.cert_file: %w", err)
	case !ok:
		return fmt.Errorf("the registry does not answer; check registry.url: %w", err)
	case response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden:
		return fmt.Errorf("the registry refuses our credentials (HTTP %d); check those under registry", response.StatusCode)
	case response.StatusCode == http.StatusNotFound && response.ErrorCode == 0:
		return errors.New("registry.url answers with HTTP 404; check that it is a Schema Registry, with its base path")
	}
	return fmt.Errorf("the registry answers with HTTP %d %.200q; its own log has the cause", response.StatusCode, response.Message)
}
