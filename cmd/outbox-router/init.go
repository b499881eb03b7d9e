package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"

	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/setup"
)

const (
	fromNow       = "now"
	fromBeginning = "beginning"
	exampleTopic  = "orders"
	sqlFile       = "outbox.sql"
)

type initCommand struct {
	*cli
	changeFlags
	answers  setup.Answers
	database string
	from     string
	force    bool

	oldConnector string
}

func newInitCommand(c *cli) *cobra.Command {
	in := &initCommand{cli: c}
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a configuration, the SQL and the connector JSON for a new pipeline",
		Long: `Look at a database, and write a configuration with outbox.sql, connector.json and a JSON Schema for editors beside it.
It changes nothing in the database, keeps an existing table, and writes no password.`,
		Example: `  outbox-router init --database "$DATABASE_URL" --brokers localhost:9092 --topic orders
  outbox-router init --name shop --brokers kafka:9092 --registry http://registry:8081 --from now
  outbox-router init --from-connector old-connector.json --brokers kafka:9092`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return in.run(cmd) },
	}
	in.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&in.answers.Name, "name", "outbox", "the pipeline's `NAME`, from which the other names derive")
	flags.StringVar(&in.database, "database", "", "the database's `URL` (default $DATABASE_URL)")
	flags.StringSliceVar(&in.answers.Brokers, "brokers", nil, "Kafka's `HOST:PORT` addresses (required, except with --from-connector)")
	flags.StringVar(&in.answers.Registry, "registry", "", "the Schema Registry's `URL`; without one, payloads pass unchecked")
	flags.StringVar(&in.answers.Connect, "connect", "http://localhost:8083", "Kafka Connect's `URL`")
	flags.StringVar(&in.answers.Table, "table", "public.event_outbox", "the outbox `TABLE`")
	flags.StringSliceVar(&in.answers.Topics, "topic", nil, "a `TOPIC` to route to (default: those in the table, else "+exampleTopic+")")
	flags.StringVar(&in.from, "from", "", "for a table with rows: `now` leaves them out, beginning sends them")
	flags.BoolVar(&in.force, "force", false, "overwrite existing files")
	flags.StringToStringVar(&in.answers.Columns, "column", nil, "the table's name for a part of the event, as `PART=NAME`, such as payload=body")
	flags.StringVar(&in.oldConnector, "from-connector", "", "replace the connector with EventRouter that this JSON `FILE` describes")
	completeWith(cmd, "from", fromNow, fromBeginning)
	for _, other := range []string{"database", "from", "column"} {
		cmd.MarkFlagsMutuallyExclusive("from-connector", other)
	}
	return cmd
}

func (in *initCommand) run(cmd *cobra.Command) error {
	if in.oldConnector != "" {
		return in.replaceConnector(cmd)
	}
	database, draft, err := in.checkFlags()
	if err != nil {
		return usageError{err}
	}
	facts, err := in.consult(cmd.Context(), database, draft)
	if err != nil {
		return err
	}
	files, err := in.files(facts)
	if err == nil {
		err = in.write(files)
	}
	if err != nil {
		return err
	}

	report := struct {
		DryRun   bool           `json:"dry_run"`
		Files    []setup.File   `json:"files"`
		Baseline setup.Baseline `json:"baseline"`
		Notes    []string       `json:"notes"`
	}{in.dryRun, files, in.answers.Baseline, facts.Notes(draft.Pipeline())}
	if facts.TableExists() {
		report.Notes = append(report.Notes, sqlFile+" makes the table refuse a new row over 1 MB, which would stop the connector.")
	}
	if in.answers.Registry == "" {
		report.Notes = append(report.Notes, "With no --registry, payloads pass unchecked.")
	} else {
		report.Notes = append(report.Notes, "Each route needs its subject in the registry: give it a schema_file, and run `outbox-router schemas register`.")
	}
	if err := in.print(cmd, report, in.rows(files)); err != nil {
		return err
	}
	notef(cmd, "\n%s", strings.Join(report.Notes, "\n"))
	if !in.dryRun {
		in.tellNextSteps(cmd, draft, files[1].Path)
	}
	return nil
}

func (in *initCommand) write(files []setup.File) (err error) {
	if !in.force {
		err = setup.CheckFree(files)
	}
	if err == nil && !in.dryRun {
		err = setup.Write(files)
	}
	return err
}

func (in *initCommand) checkNoCredentials() error {
	if strings.Contains(in.answers.Registry+in.answers.Connect, "@") {
		return errors.New("init writes no credentials; leave them out of --registry and --connect, and set username and password in the file")
	}
	return nil
}

// checkFlags lets the configuration's own rules judge the flags, before anything is asked of the database.
func (in *initCommand) checkFlags() (*pgx.ConnConfig, *config.Config, error) {
	if len(in.answers.Brokers) == 0 {
		return nil, nil, errors.New("give Kafka's addresses with --brokers, such as --brokers localhost:9092")
	}
	fromEnv, _ := in.lookupEnv("DATABASE_URL")
	address := config.Secret(cmp.Or(in.database, fromEnv))
	if address == "" {
		return nil, nil, errors.New("give the database with --database or DATABASE_URL")
	}
	database, err := config.ParseDatabaseURL(address)
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("--database: %w", err)
	case strings.HasPrefix(database.Host, "/"):
		return nil, nil, errors.New("--database: give a host and port, since Debezium cannot use a Unix socket")
	case in.from != "" && in.from != fromNow && in.from != fromBeginning:
		return nil, nil, fmt.Errorf("--from is now or beginning, not %q", in.from)
	}
	_, draft, err := in.configuration()
	if err = cmp.Or(in.checkNoCredentials(), err); err != nil {
		return nil, nil, err
	}
	in.answers.DatabaseURL = config.DatabaseURLFor(draft.Pipeline().RouterRole(), database)
	database.ConnectTimeout = cmp.Or(database.ConnectTimeout, 10*time.Second)
	return database, draft, nil
}

// consult completes the answers from the database.
func (in *initCommand) consult(ctx context.Context, database *pgx.ConnConfig, draft *config.Config) (setup.Facts, error) {
	conn, err := pgx.ConnectConfig(ctx, database)
	if err != nil {
		return setup.Facts{}, fmt.Errorf("cannot log in to the database; check --database, and that PostgreSQL is up: %w", err)
	}
	defer func() { _ = conn.Close(ctx) }()
	facts, err := setup.Inspect(ctx, conn, draft.Pipeline())
	if err != nil {
		return facts, err
	}
	if !facts.TableExists() && len(in.answers.Columns) > 0 {
		return facts, usagef("--column is for a table that exists, and %s does not; name yours with --table, or leave --column out", draft.Database.Table)
	}
	facts.Adapt(&in.answers)
	if _, draft, err = in.configuration(); err != nil {
		return facts, err
	}
	pipeline := draft.Pipeline()
	if err = facts.Check(pipeline, draft.RequiredColumns()); err != nil || !facts.HasRows {
		return facts, err
	}
	if in.from == "" {
		return facts, usagef("%s already holds rows; pass --from now to leave them out, or --from beginning to send them too", draft.Database.Table)
	}
	if len(in.answers.Topics) == 0 {
		in.answers.Topics, err = setup.TopicsInUse(ctx, conn, pipeline, facts, draft.Layout(), draft.ReservedTopics())
	}
	if err == nil && in.from == fromNow {
		in.answers.Baseline, err = setup.TakeBaseline(ctx, conn, pipeline, facts)
	}
	return facts, err
}

func (in *initCommand) configuration() ([]byte, *config.Config, error) {
	answers := in.answers
	if len(answers.Topics) == 0 {
		answers.Topics = []string{exampleTopic}
		if answers.Layout == config.LayoutEventRouter {
			answers.Topics = []string{"outbox.event.*"}
		}
	}
	text, err := answers.Configuration()
	if err != nil {
		return nil, nil, err
	}
	cfg, err := config.Parse(text, in.lookupEnv)
	if invalid, ok := errors.AsType[*config.Error](err); ok {
		invalid.File = cmp.Or(in.oldConnector, "the flags")
		for i := range invalid.Problems {
			invalid.Problems[i].Line = 0
		}
	}
	return text, cfg, err
}

// files derives the SQL and the connector from the configuration's text, so that the three agree.
func (in *initCommand) files(facts setup.Facts) ([]setup.File, error) {
	text, cfg, err := in.configuration()
	if err != nil {
		return nil, err
	}
	sql := cfg.Pipeline().SQLForNewTable()
	if facts.TableExists() {
		sql = cfg.Pipeline().SQLForExistingTable(facts.Columns)
	}
	properties, err := cfg.Connector()
	if err != nil {
		return nil, err
	}
	var connector strings.Builder
	err = writeJSON(&connector, properties)
	folder := filepath.Dir(in.configPath)
	return []setup.File{
		{Path: in.configPath, Content: string(text)},
		{Path: filepath.Join(folder, sqlFile), Content: sql},
		{Path: filepath.Join(folder, "connector.json"), Content: connector.String()},
		{Path: filepath.Join(folder, config.SchemaFile), Content: config.Schema, Bulky: true},
	}, err
}

func (in *initCommand) rows(files []setup.File) [][]string {
	var rows [][]string
	for _, file := range files {
		if !in.dryRun {
			rows = append(rows, []string{"wrote " + file.Path})
			continue
		}
		if file.Bulky {
			file.Content = ""
		}
		for line := range strings.SplitSeq("==> "+file.Path+" <==\n"+file.Content, "\n") {
			rows = append(rows, []string{line})
		}
	}
	return rows
}

func (in *initCommand) configOption() string {
	if in.configPath == config.DefaultFile {
		return ""
	}
	return " -c " + in.configPath
}

func (in *initCommand) tellNextSteps(cmd *cobra.Command, cfg *config.Config, sqlPath string) {
	notef(cmd, `
Next:
  1. As a superuser, in that database: psql -v ON_ERROR_STOP=1 -f %[1]s
  2. Give the roles passwords: the Connect worker reads that of %[2]s from OUTBOX_DB_PASSWORD,
     and the router that of %[3]s from PGPASSWORD.
  3. outbox-router topics apply%[4]s
  4. outbox-router connector apply%[4]s
  5. outbox-router run%[4]s`, sqlPath, cfg.Pipeline().DebeziumRole(), cfg.Pipeline().RouterRole(), in.configOption())
}
