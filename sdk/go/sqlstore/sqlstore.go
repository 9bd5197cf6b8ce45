// Package sqlstore opens SQLite and PostgreSQL, with pure Go drivers, as a store for a gate or a
// ledger. It is a package of its own so that a program with another driver links neither.
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"modernc.org/sqlite"

	"holdback.invalid/holdback.git/sdk/go/core"
)

const (
	postgresConnections = 8
	pingTimeout         = 3 * time.Second
	sqliteBusy          = 5
	sqliteSettings      = "_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"
)

// Store is a holdback.Store. Any number of goroutines and processes may share one database.
type Store struct {
	db      *sql.DB
	dialect string
}

// Open opens a postgres:// or postgresql:// URL, or else the path of a SQLite file. A file that it
// creates can be read only by its owner.
func Open(ctx context.Context, location string) (*Store, error) {
	location = strings.TrimSpace(location)
	scheme, _, isURL := strings.Cut(location, "://")
	switch {
	case isURL && (scheme == "postgres" || scheme == "postgresql"):
		return openPostgres(ctx, location)
	case isURL || location == "":
		return nil, invalid("a store is the path of a SQLite file, or a postgresql:// URL")
	case location == ":memory:" || strings.HasPrefix(location, "file::memory:") || strings.Contains(location, "mode=memory"):
		return nil, invalid("a store in memory would forget its holds: give the path of a file")
	}
	store, err := openSQLite(ctx, location)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	return store, nil
}

func invalid(message string) error {
	return &core.Error{Code: core.ErrInvalidInput.Code, Message: message}
}

func openSQLite(ctx context.Context, path string) (*Store, error) {
	if err := createPrivately(path); err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+"?"+sqliteSettings)
	if err != nil {
		return nil, err
	}
	// One connection: SQLite has one writer, and goroutines queue faster than its lock is polled.
	return connect(ctx, db, 1, "sqlite")
}

// Closing any descriptor of a file drops all of the process's locks on it, so no store here may
// open the file while it is being created.
var creating sync.Mutex

// createPrivately is enough for the write-ahead log too, which SQLite gives the file's mode.
func createPrivately(path string) error {
	creating.Lock()
	defer creating.Unlock()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// libpqTuning are parameters of libpq's that pgx would pass on to the server, which refuses them.
// None of them bears on security: any that does, and that pgx lacks, still fails the connection.
var libpqTuning = []string{
	"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout",
	"fallback_application_name", "load_balance_hosts", "sslcompression", "gsslib", "gssdelegation",
}

func openPostgres(ctx context.Context, address string) (*Store, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, err
	}
	for _, name := range libpqTuning {
		delete(config.RuntimeParams, name)
	}
	if config.RuntimeParams["gssencmode"] != "require" {
		delete(config.RuntimeParams, "gssencmode")
	}
	// Behind a pooler in transaction mode, a prepared statement is on some other connection next time.
	if !strings.Contains(address, "default_query_exec_mode=") {
		config.DefaultQueryExecMode = pgx.QueryExecModeExec
	}
	return connect(ctx, stdlib.OpenDB(*config, stdlib.OptionShouldPing(pingIfIdle)), postgresConnections, "postgres")
}

// pingIfIdle has a short time limit of its own. Under the caller's, as in pgx's own ping, each
// connection that a failover has left silent would cost one whole statement.
func pingIfIdle(ctx context.Context, idle stdlib.ShouldPingParams) (pingAgain bool) {
	if idle.IdleDuration < time.Second {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	// A failure closes the connection, so pgx's ping then fails at once and the pool takes another.
	return idle.Conn.Ping(ctx) != nil
}

func connect(ctx context.Context, db *sql.DB, connections int, dialect string) (*Store, error) {
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	// SQLite does not wait for the lock when two processes switch a new file to WAL.
	err := db.PingContext(ctx)
	for ; isBusy(err); err = db.PingContext(ctx) {
		time.Sleep(10 * time.Millisecond)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Store{db, dialect}, nil
}

func isBusy(err error) bool {
	cause, ok := errors.AsType[*sqlite.Error](err)
	return ok && cause.Code()&0xff == sqliteBusy
}

// DB gives the pool of connections.
func (s *Store) DB() *sql.DB { return s.db }

// Dialect is "sqlite" or "postgres".
func (s *Store) Dialect() string { return s.dialect }

// Close closes the database. Stop the workers first.
func (s *Store) Close() error { return s.db.Close() }
