package doctor

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	connectconfig "github.com/outboxrouter/outbox-router/connect-config"
	"github.com/outboxrouter/outbox-router/internal/connect"
	"github.com/outboxrouter/outbox-router/internal/slot"
	"github.com/outboxrouter/outbox-router/internal/table"
	"github.com/outboxrouter/outbox-router/internal/topics"
	"github.com/outboxrouter/outbox-router/router/debezium"
)

const (
	raw = "outbox.public.event_outbox"
	dlq = "outbox.dlq"
)

// shipped is the shipped connector and the topics that Plan makes, on PostgreSQL 17 and three brokers.
func shipped() Facts {
	names := connectconfig.Pipeline{RolePrefix: "outbox", Schema: "public", Table: "event_outbox", Slot: "outbox", Publication: "outbox", TopicPrefix: "outbox"}
	names.Columns = connectconfig.Columns{Key: "partition_key", Seq: "seq", CreatedAt: "created_at"}
	f := Facts{
		Pipeline: Pipeline{
			Pipeline: names, Layout: debezium.EventOutbox().Columns, KeyColumn: "partition_key", Columns: []string{"id", "payload"}, Ordered: true, Connector: names.Connector(),
			Topics: []topics.Spec{{Name: raw, Role: topics.Raw}, {Name: "orders", Role: topics.Business}, {Name: dlq, Role: topics.DeadLetter}},
		},
		Database: Database{
			Sample: slot.Sample{
				Name:   "outbox",
				Server: slot.Server{Version: 17, Database: "app", Position: 5 * gigabyte, KeepLimit: new(int64(10 * gigabyte))},
				Slot:   &slot.State{Database: "app", Active: true, Failover: true, Restart: 5 * gigabyte, Confirmed: 5 * gigabyte},
			},
			Seq:      table.Numbering{Distinct: true},
			WALLevel: "logical", MaxSlots: 10, MaxSenders: 10, BusySenders: 1,
			Table:       &Table{SizeChecked: true, PendingIndexed: true, Columns: columns("id", "seq", "topic", "payload", "status", "published_at", "last_error", "attempt_count")},
			Publication: &Publication{ViaRoot: true, Insert: true, Tables: []Published{{Relation: Relation{"public", "event_outbox"}, Outbox: true}}},
			Router:      Role{Name: "outbox_router", Login: true, Connect: true, Usage: true, Select: true},
			Debezium:    &Role{Name: "outbox_debezium", Login: true, Replication: true, Connect: true, Usage: true, Select: true},
		},
		Connect:  Connect{Properties: names.Connector(), Version: "3.7.1.Final", Health: connect.Health{Name: "outbox", Healthy: true}},
		Subjects: []Subject{{Name: "orders/v1", Exists: true, Compatibility: "BACKWARD"}},
	}
	f.createTopics(3)
	return f
}

func columns(names ...string) map[string]Column {
	all := map[string]Column{}
	for _, name := range names {
		all[name] = Column{Type: "bigint"}
	}
	return all
}

func (f *Facts) createTopics(brokers int) {
	f.Kafka.Cluster = topics.Cluster{Brokers: brokers, Topics: map[string]topics.State{}}
	for _, step := range topics.Plan(f.Pipeline.Topics, f.Kafka.Cluster, nil) {
		config := map[string]string{"cleanup.policy": "delete", "retention.bytes": "-1", "unclean.leader.election.enable": "false"}
		for _, change := range step.Changes {
			config[change.Key] = change.To
		}
		f.Kafka.Topics[step.Topic] = topics.State{Partitions: step.Partitions, Replication: step.Replication, Config: config}
	}
}

type breakage = func(*Facts)

// connector and topicSetting change the configuration too, so that no drift is found beside the trap.
func connector(pairs ...string) breakage {
	return func(f *Facts) {
		for pair := range slices.Chunk(pairs, 2) {
			f.Connect.Properties[pair[0]] = pair[1]
		}
		f.Pipeline.Connector = maps.Clone(f.Connect.Properties)
	}
}

func topicSetting(name, key, value string) breakage {
	return func(f *Facts) {
		f.Kafka.Topics[name].Config[key] = value
		f.Pipeline.Topics[slices.IndexFunc(f.Pipeline.Topics, func(s topics.Spec) bool { return s.Name == name })].Config = f.Kafka.Topics[name].Config
	}
}

func topicState(name string, change func(*topics.State)) breakage {
	return func(f *Facts) {
		state := f.Kafka.Topics[name]
		change(&state)
		f.Kafka.Topics[name] = state
	}
}

func both(a, b breakage) breakage { return func(f *Facts) { a(f); b(f) } }

func published(table Published) breakage {
	return func(f *Facts) { f.Database.Publication.Tables = append(f.Database.Publication.Tables, table) }
}

func otherSlot(state slot.State) breakage {
	return func(f *Facts) { f.Database.Sample.Others = append(f.Database.Sample.Others, state) }
}

func without(column string) breakage {
	return func(f *Facts) { delete(f.Database.Table.Columns, column) }
}

// polling is a pipeline whose router may update every column.
func polling(f *Facts) {
	f.Pipeline.Polls, f.Pipeline.MarkPublished = true, true
	for name, column := range f.Database.Table.Columns {
		f.Database.Table.Columns[name] = Column{Type: column.Type, MayUpdate: true}
	}
}

func renamed(f *Facts) {
	f.Pipeline.Layout, f.Pipeline.Columns = debezium.Columns{ID: "id", Payload: "Body", Seq: "No", Status: "the state"}, []string{"id", "Body"}
	f.Database.Table.Columns = columns("id", "Body", "No", "the state")
}

func version(v string) breakage { return func(f *Facts) { f.Connect.Version = v } }

type trap struct {
	breakage breakage
	want     string // each finding that is no pass and no "not checked", as check:status
	mentions string
}

func databaseTraps() []trap {
	beat := Relation{"public", "beat"}
	return []trap{
		{func(f *Facts) { f.Database.WALLevel = "replica" }, "wal_level:fail", "ALTER SYSTEM SET wal_level = 'logical';"},
		{func(f *Facts) { f.Database.Sample.Slot.WALStatus = "lost" }, "slot:fail", "never be read"},
		{func(f *Facts) { f.Database.Sample.Slot, f.Database.MaxSlots = nil, 0 }, "slot:fail slot_capacity:fail", "max_replication_slots = '10'"},
		{func(f *Facts) { f.Database.Sample.Slot.Active, f.Database.BusySenders = false, 10 }, "slot:advice slot_capacity:fail", "max_wal_senders = '20'"},
		{func(f *Facts) { f.Database.Sample.Server.KeepLimit = nil }, "wal_limit:advice", "max_slot_wal_keep_size = '10GB'"},
		{func(f *Facts) { *f.Database.Sample.Server.KeepLimit = 64 * megabyte }, "wal_limit:fail", "only 64 MB"},
		{func(f *Facts) {
			f.Database.Sample.Server.Checkpoint, f.Database.Sample.Server.CheckpointAge = 4*gigabyte, time.Minute
		}, "wal_limit:advice", "'240GB'"},
		{func(f *Facts) { f.Database.Sample.Server.IdleTimeout = day }, "slot_idle_timeout:advice", "idle_replication_slot_timeout = '0'"},
		{otherSlot(slot.State{Name: "old", Database: "x", Restart: 1}), "other_slots:advice", "pg_drop_replication_slot('old')"},
		{func(f *Facts) { f.Database.Sample.Server.Version = 15 }, "failover_slot:advice", "PostgreSQL 17"},
		{func(f *Facts) { f.Database.Sample.Slot.Failover = false }, "failover_slot:advice", "FAILOVER true"},
		{both(otherSlot(slot.State{Name: "replica"}), func(f *Facts) { f.Database.Sample.Slot.Failover = false }), "failover_slot:fail", "FAILOVER true"},
		{otherSlot(slot.State{Name: "gone"}), "failover_slot:advice", "Once the standbys are connected"},
		{both(otherSlot(slot.State{Name: "gone"}), otherSlot(slot.State{Name: "replica", Active: true})), "failover_slot:advice", "synchronized_standby_slots = 'replica'"},
		{otherSlot(slot.State{Name: "pg_basebackup_7", Active: true, Temporary: true}), "", ""},
		{both(otherSlot(slot.State{Name: "copy", Database: "x", Restart: 1}), func(f *Facts) { f.Database.Sample.Server.Standby = true }), "", ""},
		{func(f *Facts) {
			f.Database.Sample.Server.KeepLimit, f.Database.Sample.Server.Position, f.Database.Sample.Slot.Confirmed = nil, 45*gigabyte, 45*gigabyte
		}, "wal_limit:advice", "'80GB'"},
		{func(f *Facts) { f.Database.Table = nil }, "table:fail", "outbox.sql"},
		{func(f *Facts) { f.Database.Table.Unlogged = []Relation{{"a b", `c"d`}} }, "table:fail", `ALTER TABLE "a b"."c""d" SET LOGGED;`},
		{func(f *Facts) { f.Database.Table.SizeChecked = false }, "row_size:advice", "NOT VALID"},
		{func(f *Facts) { f.Database.Debezium = nil }, "connector_privileges:fail", `CREATE ROLE "outbox_debezium"`},
		{func(f *Facts) { f.Database.Debezium.Replication = false }, "connector_privileges:fail", "LOGIN REPLICATION"},
		{func(f *Facts) { f.Database.Debezium.Connect = false }, "connector_privileges:fail", `GRANT CONNECT ON DATABASE "app"`},
		{func(f *Facts) { f.Database.Debezium.Superuser = true }, "connector_privileges:advice", "superuser"},
		{func(f *Facts) { f.Database.Table.RowSecurity = true }, "connector_privileges:advice router_privileges:advice", "BYPASSRLS"},
		{func(f *Facts) { f.Pipeline.MarkPublished = true }, "router_privileges:fail", `GRANT UPDATE ("status", "published_at", "last_error")`},
		{func(f *Facts) { f.Database.Publication = nil }, "publication:fail", `CREATE PUBLICATION "outbox" FOR TABLE "public"."event_outbox"`},
		{func(f *Facts) { f.Database.Publication.Tables = nil }, "publication:fail", "ADD TABLE"},
		{func(f *Facts) { f.Database.Publication.Insert = false }, "publication:fail", "publish = 'insert'"},
		{func(f *Facts) { f.Database.Publication.Tables[0].RowFilter = "(a = 1)" }, "publication:fail", "(a = 1)"},
		{func(f *Facts) { f.Database.Publication.Tables[0].Columns = []string{"id"} }, "publication:fail", "payload"},
		{func(f *Facts) { f.Database.Publication.Tables[0].Columns = []string{"id", "payload", "status"} }, "publication:fail", `"topic"`},
		{func(f *Facts) { f.Database.Table.Partitioned, f.Database.Publication.Tables[0].Name = true, "part_0" }, "publication:fail", `ADD TABLE "public"."event_outbox"`},
		{func(f *Facts) { f.Database.Publication.AllTables = true }, "publication_scope:fail", "DROP PUBLICATION"},
		{func(f *Facts) { f.Database.Publication.Update = true }, "publication_scope:advice", "publish = 'insert'"},
		{func(f *Facts) { f.Database.Table.Partitioned, f.Database.Publication.ViaRoot = true, false }, "partition_root:fail", "publish_via_partition_root = true"},
		{published(Published{Relation: beat, Unidentified: []Relation{beat}}), "", ""},
		{
			both(published(Published{Relation: beat, Unidentified: []Relation{{"public", "beat_0"}}}), func(f *Facts) { f.Database.Publication.Delete = true }),
			"replica_identity:fail", `"beat_0" REPLICA IDENTITY FULL`,
		},
		{connector("heartbeat.action.query", `UPDATE ONLY app."The beat" SET a = 1`), "heartbeat_query:fail", `ADD TABLE app."The beat";`},
		{connector("heartbeat.action.query", ""), "heartbeat_query:fail", "pg_logical_emit_message"},
		{connector("heartbeat.action.query", "insert into beat values (1)"), "heartbeat_query:fail", "ADD TABLE beat;"},
		{both(connector("heartbeat.action.query", "INSERT INTO Beat(a) VALUES (1)"), published(Published{Relation: beat})), "heartbeat_query:fail", "GRANT"},
		{both(connector("heartbeat.action.query", `INSERT INTO public."beat" VALUES (1)`), published(Published{Relation: beat, MayInsert: true})), "", ""},
		{both(connector("heartbeat.action.query", "UPDATE beat SET a = 1"), published(Published{Relation: beat, MayUpdate: true})), "heartbeat_query:fail", "'insert, update'"},
	}
}

func layoutTraps() []trap {
	unindexed := func(f *Facts) { f.Database.Table.PendingIndexed = false }
	return []trap{
		{both(without("payload"), func(f *Facts) { f.Database.Publication.Tables[0].Columns = []string{"id", "status", "topic"} }), "columns:fail", "source.columns"},
		{both(renamed, func(f *Facts) { f.Database.Table.SizeChecked = false }), "row_size:advice", `concat("Body", "No", "id", "the state")`},
		{both(renamed, func(f *Facts) { f.Pipeline.MarkPublished = true }), "router_privileges:fail", `GRANT UPDATE ("the state") ON`},
		{both(renamed, polling), "", ""},
		{func(f *Facts) { f.Database.Seq.Distinct = false }, "seq:fail", "source.columns.seq: none"},
		{both(polling, func(f *Facts) { f.Database.Seq.Distinct = false }), "seq:fail", "AS IDENTITY"},
		{both(without("seq"), func(f *Facts) { f.Database.Seq.Distinct = false }), "", ""},
		{func(f *Facts) { f.Database.Seq.Cached = "app.numbers" }, "seq:fail", "ALTER SEQUENCE app.numbers CACHE 1;"},
		{both(both(renamed, polling), unindexed), "pending_index:fail", `CONCURRENTLY ON "public"."event_outbox" ("No") WHERE "the state" = 'PENDING';`},
		{both(both(polling, unindexed), func(f *Facts) { f.Database.Table.Partitioned = true }), "pending_index:fail", "CREATE INDEX ON"},
		{both(both(polling, unindexed), without("seq")), "columns:fail", `ADD "seq" BIGINT GENERATED ALWAYS AS IDENTITY;`},
		{both(polling, func(f *Facts) { f.Database.Table.Columns["seq"] = Column{Type: "text"} }), "columns:fail", "Set source.columns.seq"},
		{both(func(f *Facts) { f.Pipeline.MarkPublished = true }, without("status")), "columns:fail router_privileges:fail", `ADD "status" TEXT NOT NULL DEFAULT 'PENDING';`},
		{both(polling, without("status")), "columns:fail", `DEFAULT 'PUBLISHED', ALTER "status" SET DEFAULT 'PENDING';`},
		{both(polling, func(f *Facts) { f.Database.Table.Columns["attempt_count"] = Column{Type: "integer"} }), "router_privileges:fail", `UPDATE ("attempt_count") ON`},
		{both(polling, otherSlot(slot.State{Name: "outbox", Database: "app", Restart: 1})), "other_slots:advice", "pg_drop_replication_slot('outbox')"},
	}
}

func connectorTraps() []trap {
	return []trap{
		{func(f *Facts) { f.Connect.Properties = nil }, "connector:fail", "connector apply"},
		{func(f *Facts) { f.Connect.Health = connect.Health{State: connect.Failed, Problem: "it broke"} }, "connector:fail", "it broke"},
		{func(f *Facts) { f.Connect.Properties["max.batch.size"] = "1" }, "connector_drift:advice", "max.batch.size"},
		{version(""), "debezium_version:fail", "plugin.path"},
		{version("3.6.1.Final"), "debezium_version:fail", "3.7.0"},
		{version("2.7.4.Final"), "debezium_version:fail", "3.7.0"},
		{version("3.7.0.Alpha1"), "debezium_version:fail", "3.7.0"},
		{version("3.10.0.Final"), "", ""},
		{version("4.0.0.Final"), "", ""},
		{connector("database.password", "hunter2"), "inline_password:fail", "database.password=${env:OUTBOX_DB_PASSWORD}"},
		{connector("heartbeat.interval.ms", "0"), "heartbeat:fail", "heartbeat.interval.ms=2000"},
		{connector("value.converter.replace.null.with.default", ""), "null_defaults:fail", "replace.null.with.default=false"},
		{connector("value.converter", "io.confluent.connect.avro.AvroConverter"), "null_defaults:fail", "ignore.default.for.nullables=true"},
		{connector(acks, "1"), "producer:fail", "acks=all"},
		{connector(idempotence, ""), "producer:advice", "idempotence=true"},
		{connector(idempotence, "false", inFlight, "5"), "producer:fail", "reorders"},
		{connector("plugin.name", ""), "plugin:advice", "plugin.name=pgoutput"},
		{connector("errors.tolerance", " ALL"), "errors_tolerance:fail", "errors.tolerance=none"},
		{connector("slot.drop.on.stop", "true"), "slot_drop:fail", "slot.drop.on.stop=false"},
		{connector("lsn.flush.mode", "manual"), "lsn_flush:fail", "lsn.flush.mode=connector"},
		{connector("flush.lsn.source", "false"), "lsn_flush_source:fail", "flush.lsn.source=true"},
		{connector("offset.mismatch.strategy", ""), "offset_mismatch:advice", "trust_offset"},
		{connector("publication.autocreate.mode", "filtered"), "publication_autocreate:advice", "=disabled"},
		{connector("slot.name", ""), "connector_slot:fail", "database.slot: debezium"},
		{connector("table.include.list", "public.event"), "captured_table:fail", `public.event,public\.event_outbox`},
		{connector("table.include.list", "a.b, PUBLIC.event_.*"), "", ""},
		{connector("column.exclude.list", ".*payload"), "captured_table:fail", "payload"},
		{connector("skipped.operations", "u,c"), "captured_table:fail", "inserts"},
		{connector("topic.prefix", "cdc"), "raw_topic_name:fail", "cdc.public.event_outbox"},
		{connector("message.key.columns", ""), "raw_keys:fail", "message.key.columns=public.event_outbox:partition_key"},
		{connector("message.key.columns", "event_outbox:partition_key"), "raw_keys:fail", "partition_key"},
		{connector("message.key.columns", "public.event_outbox:partition_key,id"), "raw_keys:fail", "partition_key"},
		{connector("message.key.columns", "a.b:c;(.*).event_outbox:partition_key"), "", ""},
		{both(connector("message.key.columns", ""), topicState(raw, func(s *topics.State) { s.Partitions = 1 })), "raw_keys:advice", "one partition"},
		{both(connector("message.key.columns", ""), func(f *Facts) { f.Pipeline.Ordered = false }), "", ""},
		{connector("snapshot.mode", "always"), "snapshot:fail", "snapshot.mode=initial"},
		{connector("snapshot.mode", "initial_only"), "snapshot:fail", "never streams"},
		{connector("snapshot.mode", "no_data"), "snapshot:advice", "never sent"},
		{connector("snapshot.select.statement.overrides.public.event_outbox", ""), "snapshot:advice", "SELECT * FROM"},
		{connector("snapshot.select.statement.overrides", ""), "snapshot:advice", "overrides=public.event_outbox"},
		{func(f *Facts) { f.Pipeline.AfterSeq = 41 }, "snapshot:fail", "WHERE seq > 41"},
		{connector("column.exclude.list", ".*topic"), "captured_table:fail", "topic"},
		{connector("signal.data.collection", "public.signal"), "incremental_snapshots:fail", "Remove signal.data.collection"},
		{connector("read.only", "true"), "incremental_snapshots:fail", "read.only"},
	}
}

func kafkaAndRegistryTraps() []trap {
	return []trap{
		{func(f *Facts) { delete(f.Kafka.Topics, dlq) }, "topics:fail", "topics apply"},
		{func(f *Facts) { f.Pipeline.Topics[1].Partitions = 12 }, "topics:advice", "--add-partitions"},
		{topicSetting(raw, "cleanup.policy", "compact,delete"), "raw_cleanup:fail", "--topic " + raw + " --add-config cleanup.policy=delete"},
		{topicSetting(raw, "retention.ms", "3600000"), "raw_retention:fail", "retention.ms=604800000"},
		{topicSetting(raw, "retention.ms", "86400000"), "raw_retention:advice", "24h"},
		{topicSetting(raw, "retention.ms", "-1"), "", ""},
		{topicSetting(raw, "retention.bytes", "1000000"), "raw_retention:fail", "retention.bytes=-1"},
		{topicSetting(raw, "max.message.bytes", "100000"), "raw_size:fail", "max.message.bytes=1048588"},
		{topicSetting(dlq, "cleanup.policy", "delete"), "dead_letter_retention:advice", "cleanup.policy=compact"},
		{both(topicSetting(dlq, "cleanup.policy", "compact,delete"), topicSetting(dlq, "retention.ms", "1000")), "dead_letter_retention:fail", "cleanup.policy=compact"},
		{topicSetting(dlq, "max.message.bytes", "1048588"), "dead_letter_size:fail", "max.message.bytes=4194304"},
		{func(f *Facts) { f.createTopics(1) }, "replication:advice", "three brokers"},
		{func(f *Facts) { f.createTopics(1); f.Kafka.Brokers = 3 }, "replication:fail replication:fail replication:fail", "kafka-reassign-partitions"},
		{topicSetting("orders", "min.insync.replicas", "1"), "min_insync_replicas:fail", "min.insync.replicas=2"},
		{topicSetting("orders", "min.insync.replicas", "3"), "min_insync_replicas:advice", "min.insync.replicas=2"},
		{func(f *Facts) { f.Kafka.Topics["orders"].Config["min.insync.replicas"] = "4" }, "min_insync_replicas:fail", "more than"},
		{topicSetting("orders", "unclean.leader.election.enable", "true"), "unclean_election:fail", "enable=false"},
		{topicState("orders", func(s *topics.State) { s.UnderReplicated = 2 }), "under_replicated:fail", "2 of the 6"},
		{func(f *Facts) { f.Kafka.AutoCreate = true }, "auto_create_topics:advice", "auto.create.topics.enable=false"},
		{func(f *Facts) { f.Subjects[0].Exists = false }, "subjects:fail", "schemas register"},
		{func(f *Facts) { f.Subjects[0].Compatibility = "NONE" }, "compatibility:fail", "PUT /config/orders%2Fv1"},
	}
}

func TestEachTrapIsFoundAlone(t *testing.T) {
	tripped := map[string]bool{}
	for _, c := range slices.Concat(databaseTraps(), layoutTraps(), connectorTraps(), kafkaAndRegistryTraps()) {
		t.Run(c.want, func(t *testing.T) {
			f := shipped()
			c.breakage(&f)
			var got []string
			var text strings.Builder
			for _, finding := range Examine(f) {
				if finding.Status == Fail || finding.Status == Advice {
					got, tripped[finding.Check] = append(got, finding.Check+":"+string(finding.Status)), true
				}
				fmt.Fprintln(&text, finding.Detail, finding.Fix, finding.SQL)
			}
			if strings.Join(got, " ") != c.want || !strings.Contains(text.String(), c.mentions) || strings.Contains(text.String(), "hunter2") {
				t.Errorf("got %v, want %q mentioning %q:\n%s", got, c.want, c.mentions, strings.TrimSpace(text.String()))
			}
		})
	}
	for _, finding := range Examine(shipped()) {
		if finding.Status != Pass {
			t.Errorf("the shipped set-up gives %+v", finding)
		}
		if !tripped[finding.Check] && !strings.HasSuffix(finding.Check, "_access") {
			t.Errorf("no case trips %s", finding.Check)
		}
	}
}

func TestAnUnreadSystemPassesNothing(t *testing.T) {
	for cause, access := range map[error]Status{ErrNotConfigured: NotChecked, errors.New("refused"): Fail} {
		f := Facts{DatabaseErr: cause, ConnectErr: cause, KafkaErr: cause, RegistryErr: cause}
		for _, finding := range Examine(f) {
			want := NotChecked
			if finding.Check == finding.Area+"_access" {
				want = access
			}
			if finding.Status != want {
				t.Errorf("with %q: %+v", cause, finding)
			}
		}
	}
}

func TestWhatCannotBeKnownIsNotChecked(t *testing.T) {
	denied := errors.New("denied")
	for name, breakage := range map[string]breakage{
		"errors_tolerance":     connector("errors.tolerance", "${env:TOLERANCE}"),
		"connector_privileges": connector("database.user", "${file:/secrets:user}"),
		"heartbeat_query":      connector("heartbeat.action.query", "SELECT beat()"),
		"captured_table":       connector("table.include.list", "(?!audit).*"),
		"null_defaults":        connector("value.converter", ""),
		"raw_topic_name":       connector("transforms", "rename"),
		"debezium_version":     version("unknown"),
		"raw_keys":             func(f *Facts) { f.Connect.Properties = nil },
		"partition_root":       func(f *Facts) { f.Database.Publication = nil },
		"raw_retention":        func(f *Facts) { delete(f.Kafka.Topics[raw].Config, "retention.ms") },
		"raw_cleanup":          func(f *Facts) { delete(f.Kafka.Topics, raw) },
		"auto_create_topics":   func(f *Facts) { f.Kafka.AutoCreateErr = denied },
		"compatibility":        func(f *Facts) { f.Subjects[0].CompatibilityErr = denied },
		"subjects":             func(f *Facts) { f.Pipeline.OpenSubjects = []string{"{event_type}"} },
	} {
		f := shipped()
		breakage(&f)
		findings := slices.DeleteFunc(Examine(f), func(finding Finding) bool { return finding.Check != name })
		if len(findings) != 1 || findings[0].Status != NotChecked || findings[0].Detail == "" {
			t.Errorf("%s gives %+v", name, findings)
		}
	}
}
