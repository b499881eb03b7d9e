package doctor

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/sync/errgroup"

	"github.com/outboxrouter/outbox-router/internal/connect"
	"github.com/outboxrouter/outbox-router/internal/slot"
	"github.com/outboxrouter/outbox-router/internal/table"
	"github.com/outboxrouter/outbox-router/internal/topics"
)

const timeoutPerSystem = 10 * time.Second

//go:embed database.sql
var databaseQuery string

// Systems are what Gather asks. Any but Kafka may be nil, for not configured.
type Systems struct {
	Database *pgx.ConnConfig
	Connect  *connect.Client
	Kafka    *kadm.Client
	Registry *sr.Client
}

// Gather reads the facts, and changes nothing.
func Gather(ctx context.Context, systems Systems, pipeline Pipeline) Facts {
	facts := Facts{Pipeline: pipeline}
	var asking sync.WaitGroup
	var kafka Kafka
	var subjects []Subject
	var kafkaErr, registryErr error
	asking.Go(func() { kafka, kafkaErr = readKafka(ctx, systems.Kafka, pipeline.Topics) })
	asking.Go(func() { subjects, registryErr = readSubjects(ctx, systems.Registry, pipeline.Subjects) })
	// The connector comes first, since it names the role and the publication that count.
	facts.Connect, facts.ConnectErr = readConnect(ctx, systems.Connect, systems.Kafka, pipeline.Topics)
	facts.Database, facts.DatabaseErr = readDatabase(ctx, systems.Database, facts)
	asking.Wait()
	facts.Kafka, facts.KafkaErr, facts.Subjects, facts.RegistryErr = kafka, kafkaErr, subjects, registryErr
	return facts
}

func readDatabase(ctx context.Context, address *pgx.ConnConfig, f Facts) (Database, error) {
	if address == nil {
		return Database{}, fmt.Errorf("database.url is %w", ErrNotConfigured)
	}
	ctx, cancel := context.WithTimeout(ctx, timeoutPerSystem)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, address)
	if err != nil {
		return Database{}, err
	}
	defer func() { _ = conn.Close(ctx) }()
	if f.Pipeline.Polls {
		f.Pipeline.Slot = "" // One that is left from Debezium fills the disk like any other.
	}
	database := Database{Sample: slot.Read(ctx, conn, f.Pipeline.Slot)}
	if database.Sample.Err != nil {
		return Database{}, database.Sample.Err
	}
	if database.Seq, err = table.ReadNumbering(ctx, conn, f.Pipeline.Schema, f.Pipeline.Table, f.Pipeline.Layout.Seq); err != nil {
		return Database{}, err
	}
	var catalog []byte
	err = conn.QueryRow(ctx, databaseQuery, pgx.QueryExecModeExec,
		f.Pipeline.Schema, f.Pipeline.Table, f.publication(), f.debeziumRole(), f.Pipeline.Layout.Payload, f.Pipeline.Layout.Status, f.Pipeline.Layout.Seq).Scan(&catalog)
	if err != nil {
		return Database{}, fmt.Errorf("cannot read the catalog: %w", err)
	}
	err = json.Unmarshal(catalog, &database)
	return database, err
}

func readConnect(ctx context.Context, client *connect.Client, admin *kadm.Client, specs []topics.Spec) (Connect, error) {
	if client == nil {
		return Connect{}, fmt.Errorf("connect.url is %w", ErrNotConfigured)
	}
	ctx, cancel := context.WithTimeout(ctx, timeoutPerSystem)
	defer cancel()
	version, err := client.PluginVersion(ctx, connect.PostgresClass)
	if err != nil {
		return Connect{}, err
	}
	properties, err := client.Config(ctx)
	if err != nil && !errors.Is(err, connect.ErrNotFound) {
		return Connect{}, err
	}
	facts := Connect{Properties: properties, Version: version}
	for _, spec := range specs {
		if spec.Role == topics.Heartbeat {
			facts.Health = client.Probe(ctx, admin, spec.Name)
		}
	}
	return facts, nil
}

func readKafka(ctx context.Context, admin *kadm.Client, specs []topics.Spec) (Kafka, error) {
	ctx, cancel := context.WithTimeout(ctx, timeoutPerSystem)
	defer cancel()
	cluster, err := topics.Inspect(ctx, admin, specs)
	if err != nil {
		return Kafka{}, err
	}
	kafka := Kafka{Cluster: cluster}
	kafka.AutoCreate, kafka.AutoCreateErr = readAutoCreate(ctx, admin)
	return kafka, nil
}

// readAutoCreate reports whether any broker creates topics on demand.
func readAutoCreate(ctx context.Context, admin *kadm.Client) (bool, error) {
	brokers, err := admin.ListBrokers(ctx)
	if err != nil {
		return false, err
	}
	described, err := admin.DescribeBrokerConfigs(ctx, brokers.NodeIDs()...)
	if err != nil {
		return false, err
	}
	for _, broker := range described {
		i := slices.IndexFunc(broker.Configs, func(setting kadm.Config) bool { return setting.Key == "auto.create.topics.enable" })
		if i < 0 {
			return false, cmp.Or(broker.Err, errors.New("the broker does not show auto.create.topics.enable"))
		}
		if broker.Configs[i].MaybeValue() == "true" {
			return true, nil
		}
	}
	return false, nil
}

func readSubjects(ctx context.Context, client *sr.Client, names []string) ([]Subject, error) {
	if client == nil {
		return nil, fmt.Errorf("a route with a subject is %w", ErrNotConfigured)
	}
	ctx, cancel := context.WithTimeout(ctx, timeoutPerSystem)
	defer cancel()
	if len(names) == 0 {
		_, err := client.Subjects(ctx)
		return nil, err
	}
	subjects := make([]Subject, len(names))
	var reads errgroup.Group
	reads.SetLimit(8)
	for i, name := range names {
		reads.Go(func() (err error) {
			subjects[i], err = readSubject(ctx, client, name)
			return err
		})
	}
	return subjects, reads.Wait()
}

func readSubject(ctx context.Context, client *sr.Client, name string) (Subject, error) {
	_, err := client.SubjectVersions(ctx, name)
	answer, _ := errors.AsType[*sr.ResponseError](err)
	if err != nil && (answer == nil || answer.ErrorCode != sr.ErrSubjectNotFound.Code) {
		return Subject{}, fmt.Errorf("cannot read subject %s: %w", name, err)
	}
	level := client.Compatibility(sr.WithParams(ctx, sr.DefaultToGlobal), name)[0]
	if answer, ok := errors.AsType[*sr.ResponseError](level.Err); ok && answer.StatusCode == http.StatusNotFound {
		level = client.Compatibility(ctx)[0] // The subject has none of its own.
	}
	return Subject{Name: name, Exists: err == nil, Compatibility: level.Level.String(), CompatibilityErr: level.Err}, nil
}
