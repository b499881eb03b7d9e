package doctor

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/outboxrouter/outbox-router/internal/topics"
)

// captureChecks judge which rows the connector takes, where it puts them, and in what order.
func captureChecks() []check {
	const keys = "message.key.columns"
	return []check{
		{"connector_slot", connectorSlot, reads("slot.name")},
		{"captured_table", capturedTable, reads("table.include.list", "table.exclude.list", "column.include.list", "column.exclude.list", "skipped.operations")},
		{"raw_topic_name", rawTopicName, reads("topic.prefix")},
		{"raw_keys", rawKeys, reads(keys)},
		{"snapshot", snapshot, reads("snapshot.mode")},
		{"incremental_snapshots", incrementalSnapshots, reads(keys, "read.only")},
	}
}

func connectorSlot(f Facts) []Finding {
	name := strings.TrimSpace(f.Connect.Properties.Slot())
	if name == f.Pipeline.Slot {
		return nil
	}
	return found(Fail, do("Set database.slot: %s in the configuration.", name),
		"the connector reads slot %s, but the router watches %s", name, f.Pipeline.Slot)
}

// matches applies one of Debezium's lists of patterns, which match whole names in any case.
// It fails for a pattern that only Java can read.
func matches(list, name string) (bool, error) {
	for pattern := range strings.SplitSeq(list, ",") {
		matched, err := regexp.MatchString(`(?i)^(?:`+strings.TrimSpace(pattern)+`)$`, name)
		if matched || err != nil {
			return matched, err
		}
	}
	return false, nil
}

// filter judges a name against the include or exclude list of its kind.
func (f Facts) filter(kind, name string) []Finding {
	setting, include := kind+".include.list", true
	if f.property(setting) == "" {
		setting, include = kind+".exclude.list", false
	}
	listed, err := matches(f.property(setting), name)
	switch {
	case err != nil:
		return notChecked("cannot read %s: %v", setting, err)
	case listed == include:
		return nil
	case include:
		return found(Fail, setInConnector(setting, f.property(setting)+","+regexp.QuoteMeta(name)), "%s leaves out %s", setting, name)
	}
	return found(Fail, do("Take %s out of the connector's %s.", name, setting), "%s leaves out %s", setting, name)
}

func capturedTable(f Facts) []Finding {
	if skipsInserts, _ := matches(f.property("skipped.operations"), "c"); skipsInserts {
		return found(Fail, setInConnector("skipped.operations", "t"), "skipped.operations leaves out inserts")
	}
	findings := f.filter("table", f.tableID())
	for _, column := range f.carried() {
		findings = append(findings, f.filter("column", f.tableID()+"."+column)...)
	}
	return slices.Compact(findings)
}

func rawTopicName(f Facts) []Finding {
	if f.property("transforms") != "" || f.property("topic.naming.strategy") != "" {
		return notChecked("the connector's transforms or topic.naming.strategy can rename its topic")
	}
	name := f.property("topic.prefix") + cmp.Or(f.property("topic.delimiter"), ".") +
		f.Pipeline.Schema + cmp.Or(f.property("topic.delimiter"), ".") + f.Pipeline.Table
	if slices.ContainsFunc(f.Pipeline.Topics, func(spec topics.Spec) bool { return spec.Role == topics.Raw && spec.Name == name }) {
		return nil
	}
	return found(Fail, do("Set source.topics: [%s] in the configuration.", name), "the connector writes to %s, which the router does not read", name)
}

// keyColumns gives the patterns for the columns of the raw key; none means the primary key.
func (f Facts) keyColumns() (columns []string, err error) {
	for entry := range strings.SplitSeq(f.property("message.key.columns"), ";") {
		table, list, _ := strings.Cut(entry, ":")
		matched, err := matches(table, f.tableID())
		if err != nil {
			return nil, err
		}
		if matched {
			columns = append(columns, strings.Split(list, ",")...)
		}
	}
	return columns, nil
}

func rawKeys(f Facts) []Finding {
	if !f.Pipeline.Ordered {
		return nil
	}
	columns, err := f.keyColumns()
	keyed := false
	if len(columns) == 1 {
		keyed, err = matches(columns[0], f.Pipeline.KeyColumn)
	}
	switch {
	case err != nil:
		return notChecked("cannot read message.key.columns: %v", err)
	case keyed:
		return nil
	}
	fix := setInConnector("message.key.columns", f.tableID()+":"+regexp.QuoteMeta(f.Pipeline.KeyColumn))
	raw := f.topics(topics.Raw)
	if len(raw) > 0 && !slices.ContainsFunc(raw, func(topic topic) bool { return topic.Partitions > 1 }) {
		return found(Advice, fix, "raw records are not keyed by %s alone, so order holds only while the raw topic has one partition", f.Pipeline.KeyColumn)
	}
	return found(Fail, fix, "raw records are not keyed by %s alone, so one key's events spread over the raw partitions and lose their order", f.Pipeline.KeyColumn)
}

func snapshot(f Facts) []Finding {
	const overrides = "snapshot.select.statement.overrides"
	initial, setting := setInConnector("snapshot.mode", "initial"), overrides+"."+f.tableID()
	switch mode := f.choice("snapshot.mode", "initial"); mode {
	case "initial_only":
		return found(Fail, initial, "snapshot.mode is initial_only, so the connector never streams")
	case "always":
		return found(Fail, initial, "snapshot.mode is always, so every restart sends the whole table again")
	case "no_data", "never":
		return found(Advice, initial, "snapshot.mode is %s, so rows from before the slot are never sent", mode)
	}
	if err := plain(overrides, setting)(f); err != nil {
		return notChecked("%v", err)
	}
	var query string // Debezium ignores the statement of a table that is not listed.
	if listed, _ := matches(f.property(overrides), f.tableID()); listed {
		query = strings.ToUpper(f.property(setting))
	}
	shipped := f.Pipeline.Pipeline.Connector()[setting]
	restore := setInConnector(setting, shipped).then("Set " + overrides + "=" + f.tableID() + " with it.")
	switch hasBaseline := f.Pipeline.AfterSeq > 0 || !f.Pipeline.AfterCreatedAt.IsZero(); {
	case hasBaseline && !strings.Contains(query, "WHERE"):
		return found(Fail, restore, "a snapshot ignores database.baseline, so it would send the rows from before the pipeline")
	case strings.Contains(query, "ORDER BY") || !f.Pipeline.Ordered:
		return nil
	case !strings.Contains(shipped, "ORDER BY"):
		restore = do("Name a column that orders the rows in source.columns.seq, then run `outbox-router connector apply`.")
	}
	return found(Advice, restore, "a snapshot reads the table without ORDER BY, so its events come in any order")
}

func incrementalSnapshots(f Facts) []Finding {
	columns, err := f.keyColumns()
	switch {
	case f.property("signal.data.collection") == "" && f.choice("read.only", "false") != "true":
		return nil
	case err != nil:
		return notChecked("cannot read message.key.columns: %v", err)
	}
	remove := do("Remove signal.data.collection and read.only from the connector, and backfill with `outbox-router verify --repair`.")
	if len(columns) == 0 {
		return found(Advice, remove, "incremental snapshots are enabled, and one would mix old events in among new ones")
	}
	return found(Fail, remove, "incremental snapshots are enabled, and one would drop events: it keeps one row of a chunk for each message key")
}
