// Package sqlstore opens SQLite and PostgreSQL, with pure Go drivers, as a store for a gate or a
// ledger. It is a package of its own so that a program with another driver links neither.
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // Registers the driver "pgx".
	"modernc.org/sqlite"

	"holdback.invalid/holdback.git/sdk/go/core"
)

const (
	postgresConnections = 8
	sqliteBusy          = 5
	sqliteSettings      = "_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"
)

// Store is a holdback.Store. Any number of goroutines and processes may share one database.
type Store struct {
	db      *sql.DB
	dialect string
}

// Open opens a postgres:// or postgresql:// URL, or else the path of a SQLite file.
func Open(ctx context.Context, location string) (*Store, error) {
	location = strings.TrimSpace(location)
	scheme, _, isURL := strings.Cut(location, "://")
	switch {
	case isURL && (scheme == "postgres" || scheme == "postgresql"):
		return open(ctx, "pgx", location, postgresConnections, "postgres")
	case isURL || location == "":
		return nil, &core.Error{Code: core.ErrInvalidInput.Code, Message: "a store is the path of a SQLite file, or a postgresql:// URL"}
	}
	// One connection: SQLite has one writer, and goroutines queue faster than its lock is polled.
	store, err := open(ctx, "sqlite", "file:"+url.PathEscape(location)+"?"+sqliteSettings, 1, "sqlite")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	return store, nil
}

func open(ctx context.Context, driver, address string, connections int, dialect string) (*Store, error) {
	db, err := sql.Open(driver, address)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	// SQLite does not wait for the lock when two processes switch a new file to WAL.
	for err = db.PingContext(ctx); isBusy(err); err = db.PingContext(ctx) {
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
