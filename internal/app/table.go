package app

import (
	"context"

	"github.com/outboxrouter/outbox-router/internal/config"
	"github.com/outboxrouter/outbox-router/internal/table"
)

// openTable opens the configured outbox table.
func openTable(ctx context.Context, cfg *config.Config) (*table.Table, error) {
	database, err := config.ParseDatabaseURL(cfg.Database.URL)
	if err != nil {
		return nil, err
	}
	return table.Open(ctx, table.Options{
		Database: database, Name: cfg.Database.Table, Columns: table.ColumnsOf(cfg.Layout().Columns), Baseline: table.Baseline(cfg.Database.Baseline),
	})
}
