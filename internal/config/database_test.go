package config_test

import (
	"testing"

	"github.com/outboxrouter/outbox-router/internal/config"
)

func TestDatabaseURLForDropsThePasswordAndKeepsTLS(t *testing.T) {
	for given, want := range map[config.Secret]string{
		"postgres://admin:hunter2@db:6432/shop?sslmode=prefer":             "postgres://router@db:6432/shop",
		"postgres://admin@db:1/shop?password=hunter2&sslmode=require":      "postgres://router@db:1/shop?sslmode=require",
		"postgres://admin@[::1]:1/a%20b?sslmode=verify-ca":                 "postgres://router@[::1]:1/a%20b?sslmode=verify-ca",
		"host=db port=1 dbname=shop password=hunter2 sslmode=verify-full":  "postgres://router@db:1/shop?sslmode=verify-full",
		"host=db port=1 dbname='' user=admin password='a b' sslmode=allow": "postgres://router@db:1/admin",
	} {
		database, err := config.ParseDatabaseURL(given)
		if err != nil {
			t.Fatal(err)
		}
		if got := config.DatabaseURLFor("router", database); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
