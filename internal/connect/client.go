// Package connect talks to Kafka Connect about one Debezium connector, and says how it is doing.
package connect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// A Client manages one connector. Its calls ride out a rebalance for as long as their context lasts.
type Client struct {
	URL                string // without credentials or a final slash
	Username, Password string
	Connector          string
}

// ErrNotFound means that Connect does not know the connector.
var ErrNotFound = errors.New("no such connector; create it with `outbox-router connector apply`")

// An APIError is an answer of Connect other than success.
type APIError struct {
	Status  int    `json:"-"`
	Message string `json:"message"`
}

func (e *APIError) Error() string {
	message := cmp.Or(e.Message, http.StatusText(e.Status))
	if e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden {
		message += "; check connect.username and connect.password"
	}
	return fmt.Sprintf("Kafka Connect answered %d: %s", e.Status, message)
}

// passes reports whether the workers were only busy settling who runs what.
func (e *APIError) passes() bool {
	if e.Status == http.StatusInternalServerError {
		message := strings.ToLower(e.Message)
		return strings.Contains(message, "rebalanc") || strings.Contains(message, "forward") || strings.Contains(message, "timed out")
	}
	return e.Status == http.StatusConflict || e.Status == http.StatusServiceUnavailable
}

const (
	requestTimeout = 100 * time.Second // Connect gives up after 90 s, with a message worth having.
	maxAnswerBytes = 8 << 20
)

// Config gives the connector's properties as stored, inline passwords included.
func (c Client) Config(ctx context.Context) (Properties, error) {
	var properties Properties
	err := c.callConnector(ctx, http.MethodGet, "/config", nil, &properties)
	return properties, err
}

// Status gives the state of the connector and its tasks.
func (c Client) Status(ctx context.Context) (Status, error) {
	status := Status{url: c.URL + c.path()}
	err := c.callConnector(ctx, http.MethodGet, "/status", nil, &status)
	if err != nil || status.Cause() == "" {
		return status, err
	}
	properties, err := c.Config(ctx) // A stack trace can quote an inline password.
	if err != nil {
		return Status{}, err
	}
	status.Connector.Trace = properties.scrub(status.Connector.Trace)
	for i, task := range status.Tasks {
		status.Tasks[i].Trace = properties.scrub(task.Trace)
	}
	return status, nil
}

// Restart restarts the connector with its tasks, or only those of them that have failed.
func (c Client) Restart(ctx context.Context, onlyFailed bool) error {
	return c.callConnector(ctx, http.MethodPost, fmt.Sprintf("/restart?includeTasks=true&onlyFailed=%t", onlyFailed), nil, nil)
}

// PluginVersion gives the version of an installed connector class, or "" if there is none.
func (c Client) PluginVersion(ctx context.Context, class string) (string, error) {
	var plugins []struct{ Class, Version string }
	if err := c.call(ctx, http.MethodGet, "/connector-plugins", nil, &plugins); err != nil {
		return "", err
	}
	version := ""
	for _, plugin := range plugins {
		if plugin.Class == class {
			version = cmp.Or(plugin.Version, "unknown")
		}
	}
	return version, nil
}

// An Objection is one thing that the connector's own validation refuses.
type Objection struct {
	Property string `json:"property"`
	Message  string `json:"message"`
}

// Validate has a worker check the properties, which includes logging in to the database.
func (c Client) Validate(ctx context.Context, properties Properties) ([]Objection, error) {
	var answer struct {
		Configs []struct {
			Value struct {
				Name   string
				Errors []string
			}
		}
	}
	path := "/connector-plugins/" + url.PathEscape(properties[classProperty]) + "/config/validate"
	if err := c.call(ctx, http.MethodPut, path, properties.named(c.Connector), &answer); err != nil {
		return nil, err
	}
	var objections []Objection
	for _, config := range answer.Configs {
		for _, message := range config.Value.Errors {
			objections = append(objections, Objection{Property: config.Value.Name, Message: properties.scrub(message)})
		}
	}
	return objections, nil
}

func (c Client) path() string { return "/connectors/" + url.PathEscape(c.Connector) }

func (c Client) callConnector(ctx context.Context, method, path string, body, answer any) error {
	err := c.call(ctx, method, c.path()+path, body, answer)
	// A 404 that does not name the connector comes from a wrong URL, or a worker that is starting.
	if refusal, ok := errors.AsType[*APIError](err); ok && refusal.Status == http.StatusNotFound && strings.Contains(refusal.Message, c.Connector) {
		return fmt.Errorf("connector %s: %w", c.Connector, ErrNotFound)
	}
	return err
}

func (c Client) call(ctx context.Context, method, path string, body, answer any) error {
	var busy error
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := c.send(ctx, method, path, body, answer)
		if refusal, ok := errors.AsType[*APIError](err); ok && refusal.passes() {
			busy = err
			return struct{}{}, err
		}
		return struct{}{}, backoff.Permanent(err)
	}, backoff.WithBackOff(newBackOff()))
	if err != nil && busy != nil && ctx.Err() != nil {
		return fmt.Errorf("gave up waiting for the workers to settle; try again, or raise --timeout: %w", busy)
	}
	return err
}

func newBackOff() backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: time.Second}
}

func (c Client) send(ctx context.Context, method, path string, body, answer any) error {
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body) // Properties and offsets always encode.
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.Username != "" {
		request.SetBasicAuth(c.Username, c.Password)
	}
	response, err := (&http.Client{Timeout: requestTimeout}).Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach Kafka Connect; check connect.url: %w", err)
	}
	defer func() { _ = response.Body.Close() }()

	content := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes))
	if response.StatusCode >= http.StatusMultipleChoices {
		refusal := &APIError{Status: response.StatusCode}
		_ = content.Decode(refusal) // A proxy's error page leaves the status to speak.
		properties, _ := body.(Properties)
		refusal.Message = properties.scrub(refusal.Message)
		return refusal
	}
	if answer == nil {
		return nil
	}
	if err := content.Decode(answer); err != nil {
		return fmt.Errorf("%s does not answer as Kafka Connect does; check connect.url: %w", c.URL, err)
	}
	return nil
}
