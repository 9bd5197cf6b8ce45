// Package sqlstore keeps gates and ledgers in SQLite or PostgreSQL, in the schema that every
// Holdback SDK and the holdback command share.
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // Registers the driver "pgx".
	"modernc.org/sqlite"

	"holdback.invalid/holdback.git/sdk/go/holdback"
)

const (
	postgresConnections = 8
	sqliteBusy          = 5
	sqliteSettings      = "_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"
)

// Store is a [holdback.GateStore] and a [holdback.LedgerStore]. Any number of goroutines and
// processes may share one database.
type Store struct {
	db   *sql.DB
	pool session
}

// Open opens a postgres:// or postgresql:// URL, or else the path of a SQLite file, and creates
// the schema if it is missing.
func Open(ctx context.Context, location string) (*Store, error) {
	location = strings.TrimSpace(location)
	scheme, _, isURL := strings.Cut(location, "://")
	switch {
	case isURL && (scheme == "postgres" || scheme == "postgresql"):
		return open(ctx, "pgx", location, postgresConnections, "postgres", "$")
	case isURL || location == "":
		return nil, refuse(holdback.ErrInvalidInput, "a store is the path of a SQLite file, or a postgresql:// URL")
	}
	// One connection: SQLite has one writer, and goroutines queue faster than its lock is polled.
	store, err := open(ctx, "sqlite", "file:"+url.PathEscape(location)+"?"+sqliteSettings, 1, "sqlite", "?")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	return store, nil
}

func open(ctx context.Context, driver, address string, connections int, dialect, sigil string) (*Store, error) {
	db, err := sql.Open(driver, address)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	s := &Store{db, session{parse(source("statements")+source(dialect), sigil), db}}
	// SQLite does not wait for the lock when two processes switch a new file to WAL.
	for err = s.prepare(ctx); isBusy(err); err = s.prepare(ctx) {
		time.Sleep(10 * time.Millisecond)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func isBusy(err error) bool {
	cause, ok := errors.AsType[*sqlite.Error](err)
	return ok && cause.Code()&0xff == sqliteBusy
}

// prepare creates the schema, or checks the version of the one that is there.
func (s *Store) prepare(ctx context.Context) error {
	schema := source("schema")
	known := versionLine.FindStringSubmatch(schema)[1]
	meta := values{"name": "schema_version", "value": known}
	// Creating an index locks its table even if the index exists, so a store in use is only read.
	err := s.pool.one(ctx, "find_schema", nil, new(any))
	if errors.Is(err, holdback.ErrNotFound) {
		err = s.transact(ctx, func(tx session) error {
			if err := tx.lock(ctx, "lock_schema", nil); err != nil {
				return err
			}
			if _, err := tx.on.ExecContext(ctx, schema); err != nil {
				return err
			}
			return tx.exec(ctx, "init_meta", meta)
		})
	}
	if err != nil {
		return err
	}
	var stored string
	if err := s.pool.one(ctx, "read_meta", meta, &stored); err != nil {
		return missing(err, "entry in holdback_meta for", "schema_version")
	}
	newest, _ := strconv.Atoi(known)
	if version, err := strconv.Atoi(stored); err != nil || version > newest {
		return refuse(holdback.ErrInvalidInput,
			"the store's schema is version %q, newer than this SDK's %d: upgrade Holdback", stored, newest)
	}
	return nil
}

// Close closes the database. Stop the workers first.
func (s *Store) Close() error { return s.db.Close() }

func (s *Store) transact(ctx context.Context, write func(tx session) error) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// The commit outlives ctx, or a caller that stopped waiting could not tell what was saved.
	tx, err := conn.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := write(session{s.pool.statements, tx}); err != nil {
		return err
	}
	return tx.Commit()
}

func refuse(kind *holdback.Error, format string, args ...any) error {
	return &holdback.Error{Code: kind.Code, Message: fmt.Sprintf(format, args...)}
}

// missing gives a bare [holdback.ErrNotFound] its message.
func missing(err error, what, name string) error {
	if errors.Is(err, holdback.ErrNotFound) {
		return refuse(holdback.ErrNotFound, "there is no %s %q", what, name)
	}
	return err
}
