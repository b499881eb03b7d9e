package config

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// ParseDatabaseURL is pgx.ParseConfig with errors that cannot quote a password.
func ParseDatabaseURL(address Secret) (*pgx.ConnConfig, error) {
	parsed, err := pgx.ParseConfig(address.Reveal())
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, unreadable
	}
	// An unescaped / or @ in a password moves the rest of it into a name that errors do quote.
	if err != nil || strings.Contains(parsed.Host+parsed.Database, "@") {
		return nil, errors.New("expected a PostgreSQL URL such as postgres://user:password@host:5432/database, with special characters percent-encoded")
	}
	parsed.Database = cmp.Or(parsed.Database, parsed.User) // as the server has it
	parsed.AfterConnect = agreeOnEncoding(parsed.RuntimeParams["client_encoding"] != "")
	return parsed, nil
}

// agreeOnEncoding has the server convert text to UTF-8, unless the URL has chosen. SQL_ASCII is no
// encoding: asked for another, the server would fail every query that meets a stray byte.
func agreeOnEncoding(chosen bool) pgconn.AfterConnectFunc {
	return func(ctx context.Context, conn *pgconn.PgConn) error {
		wanted := "UTF8"
		if conn.ParameterStatus("server_encoding") == "SQL_ASCII" {
			wanted = "SQL_ASCII"
		} else if chosen {
			return nil
		}
		if conn.ParameterStatus("client_encoding") == wanted {
			return nil
		}
		return conn.Exec(ctx, "SET client_encoding = '"+wanted+"'").Close()
	}
}

// DatabaseURLFor gives the URL of the same database for another role, with no password in it.
func DatabaseURLFor(role string, database *pgx.ConnConfig) string {
	query := url.Values{}
	if mode := sslMode(database); mode != "" {
		query.Set("sslmode", mode)
	}
	if given, err := url.Parse(database.ConnString()); err == nil && given.Query().Has("sslrootcert") {
		query.Set("sslrootcert", given.Query().Get("sslrootcert"))
	}
	address := url.URL{
		Scheme: "postgres", User: url.User(role), Path: "/" + database.Database, RawQuery: query.Encode(),
		Host: net.JoinHostPort(database.Host, strconv.Itoa(int(database.Port))),
	}
	return address.String()
}

// sslMode recovers the setting that pgx has turned into TLS options, or "" if TLS is optional.
func sslMode(database *pgx.ConnConfig) string {
	switch tls := database.TLSConfig; {
	case tls == nil || slices.ContainsFunc(database.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.TLSConfig == nil }):
		return ""
	case !tls.InsecureSkipVerify:
		return "verify-full"
	case tls.VerifyPeerCertificate != nil || tls.VerifyConnection != nil:
		return "verify-ca"
	}
	return "require"
}
