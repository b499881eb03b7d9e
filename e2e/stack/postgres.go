package stack

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/outboxrouter/outbox-router/e2e/proc"
)

// NeedPostgres says what to install when PostgresBin fails.
const NeedPostgres = "PostgreSQL 14+ server programs (pg_config on PATH, or PG_BIN)"

// PostgresBin finds PostgreSQL's server programs: in $PG_BIN, or else where pg_config says.
func PostgresBin(ctx context.Context) (string, error) {
	bin := os.Getenv("PG_BIN")
	if bin == "" {
		output, err := proc.Output(exec.CommandContext(ctx, "pg_config", "--bindir"))
		if err != nil {
			return "", err
		}
		bin = strings.TrimSpace(output)
	}
	_, err := exec.LookPath(filepath.Join(bin, "initdb"))
	return bin, err
}

// PostgresServer is one PostgreSQL server with logical decoding on, as a plain process.
type PostgresServer struct {
	Addr    string // host:port
	DataDir string

	bin     string
	dir     *proc.Dir
	owner   *syscall.Credential // nil unless we are root, which PostgreSQL refuses to run as
	process *process
}

// StartPostgres starts a server on its own, from the programs in bin. Settings such as
// "max_slot_wal_keep_size=1MB" go into postgresql.conf, so ALTER SYSTEM can still change them.
// Under root the server runs as nobody, who must be able to read bin.
func StartPostgres(ctx context.Context, bin string, settings ...string) (*PostgresServer, error) {
	server, err := newPostgres(ctx, bin, settings)
	if err != nil {
		return nil, err
	}
	if err := server.Start(ctx); err != nil {
		return nil, errors.Join(err, server.Down(ctx))
	}
	return server, nil
}

// URL logs in to a database as the superuser.
func (s *PostgresServer) URL(database string) string { return superuserURL(s.Addr, database) }

// Start starts the server unless it runs, and returns once it answers.
func (s *PostgresServer) Start(ctx context.Context) error {
	return start(ctx, Postgres, s.process, func() error { return probePostgres(ctx, s.Addr) })
}

// Stop does a fast shutdown.
func (s *PostgresServer) Stop(ctx context.Context) error { return s.process.stop(ctx) }

// Kill does an immediate shutdown, so that the next start goes through crash recovery.
func (s *PostgresServer) Kill(ctx context.Context) error { return s.process.kill(ctx) }

// Log returns all that the server has logged.
func (s *PostgresServer) Log(ctx context.Context) string { return s.process.log(ctx) }

// Down ends the server and removes its data.
func (s *PostgresServer) Down(ctx context.Context) error {
	return errors.Join(s.Kill(ctx), s.dir.Remove())
}

// Command prepares one of PostgreSQL's programs, such as pg_basebackup, to run as the data's owner.
func (s *PostgresServer) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(s.bin, program), args...)
	cmd.Dir = s.dir.Path
	cmd.Env = append(os.Environ(), "PGPASSWORD="+SuperuserPassword)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

func newPostgres(ctx context.Context, bin string, settings []string) (*PostgresServer, error) {
	addrs, err := proc.FreeAddrs(ctx, 1)
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(addrs[0])
	if err != nil {
		return nil, err
	}
	dir, err := proc.TempDir("postgres")
	if err != nil {
		return nil, err
	}
	s := &PostgresServer{Addr: addrs[0], DataDir: filepath.Join(dir.Path, "data"), bin: bin, dir: dir}
	s.process = &process{
		command: func(ctx context.Context) *exec.Cmd {
			return s.Command(ctx, "postgres", "-D", s.DataDir, "-h", host, "-p", port, "-k", "")
		},
		logFile: filepath.Join(dir.Path, "postgres.log"),
		gentle:  syscall.SIGINT,
		fatal:   syscall.SIGQUIT, // unlike SIGKILL it takes the backends and the shared memory along
	}
	if err := s.initialize(ctx, settings); err != nil {
		return nil, errors.Join(fmt.Errorf("creating a PostgreSQL cluster: %w", err), dir.Remove())
	}
	return s, nil
}

func (s *PostgresServer) initialize(ctx context.Context, settings []string) error {
	if os.Geteuid() == 0 {
		if err := s.handToNobody(); err != nil {
			return err
		}
	}
	// Only the owner can enter the directory, and under root the file's writer is not that owner.
	passwordFile := filepath.Join(s.dir.Path, "password")
	if err := errors.Join(os.WriteFile(passwordFile, []byte(SuperuserPassword), 0o600), os.Chmod(passwordFile, 0o644)); err != nil {
		return err
	}
	_, err := proc.Output(s.Command(ctx, "initdb", "-D", s.DataDir, "-U", "postgres", "-A", "scram-sha-256",
		"--pwfile", passwordFile, "-E", "UTF8", "--no-locale", "--no-sync"))
	if err != nil {
		return err
	}
	conf, err := os.OpenFile(filepath.Join(s.DataDir, "postgresql.conf"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defaults := []string{"wal_level=logical", "max_replication_slots=32", "max_wal_senders=32"}
	_, err = fmt.Fprintln(conf, strings.Join(append(defaults, settings...), "\n"))
	return errors.Join(err, conf.Close())
}

func (s *PostgresServer) handToNobody() error {
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return err
	}
	s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(s.dir.Path, uid, gid)
}
