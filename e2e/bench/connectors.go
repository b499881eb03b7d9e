package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/outboxrouter/outbox-router/e2e/await"
	"github.com/outboxrouter/outbox-router/e2e/pipeline"
	"github.com/outboxrouter/outbox-router/e2e/workload"
)

const (
	shipped         = "router"
	expanded        = "eventrouter-expanded"
	stringConverter = "org.apache.kafka.connect.storage.StringConverter"
)

// A path is a way from the table to the business topic: the shipped connector with the router, or EventRouter.
type path struct {
	name          string
	tuned, expand bool // for EventRouter
}

// properties makes a trial's connector from the shipped one. It takes no snapshot, and streams from where its slot stands.
func (p path) properties(ctx context.Context, source *pipeline.Pipeline, t *trial) (properties map[string]string, err error) {
	rendered, err := source.Run(ctx, "connector", "render")
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal([]byte(rendered), &properties); err != nil {
		return nil, err
	}
	maps.Copy(properties, map[string]string{
		"name": t.Name, "topic.prefix": t.Name, "slot.name": t.Name,
		"snapshot.mode": "configuration_based", "snapshot.mode.configuration.based.start.stream": "true",
		"snapshot.mode.configuration.based.snapshot.data": "false", "snapshot.mode.configuration.based.snapshot.schema": "false",
	})
	if p.name == shipped {
		return properties, nil
	}
	maps.DeleteFunc(properties, func(name, _ string) bool {
		tuning := name == "extended.headers.enabled" || strings.HasPrefix(name, "max.") || strings.HasPrefix(name, "producer.") || name == "poll.interval.ms"
		return name == "message.key.columns" || tuning && !p.tuned
	})
	maps.Copy(properties, map[string]string{
		"transforms": "outbox", "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
		"transforms.outbox.table.field.event.key": "partition_key", "transforms.outbox.route.by.field": "topic",
		"transforms.outbox.route.topic.replacement":   t.Topic("${routedByValue}"),
		"transforms.outbox.table.expand.json.payload": fmt.Sprint(p.expand),
		"key.converter": stringConverter,
	})
	if !p.expand {
		properties["value.converter"] = stringConverter
	}
	return properties, nil
}

// eventRouterOutput is JSON with an id header. Its values are compared by meaning, since expanding respells them.
func eventRouterOutput() output { return output{idHeader: "id", body: workload.OrderAvro, bare: true} }

// withConnector runs a connector on a copy of the source's slot while use does.
func (p path) withConnector(ctx context.Context, source *pipeline.Pipeline, t *trial, use func() error) (err error) {
	properties, err := p.properties(ctx, source, t)
	if err != nil {
		return err
	}
	if _, err := source.DB.Exec(ctx, "SELECT pg_copy_logical_replication_slot($1, $2)", source.Name, t.Name); err != nil {
		return err
	}
	defer func() {
		ctx := context.WithoutCancel(ctx)
		// The trial has no database, so this removes just its connector.
		err = errors.Join(err, t.RemoveSource(ctx), await.Until(ctx, "the slot to be dropped", func() error {
			_, err := source.DB.Exec(ctx, "SELECT pg_drop_replication_slot($1)", t.Name)
			return err
		}))
	}()
	url := t.ConnectURL + "/connectors/" + t.Name
	if err := putJSON(ctx, url+"/config", properties); err != nil {
		return err
	}
	if err := use(); err != nil {
		_, status, _ := await.Request(ctx, http.MethodGet, url+"/status") // only to explain the failure
		return fmt.Errorf("%w\nthe connector's status: %s", err, status)
	}
	return nil
}

func putJSON(ctx context.Context, url string, properties map[string]string) error {
	body, err := json.Marshal(properties)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s answered %s: %s", url, response.Status, answer)
	}
	return err
}
