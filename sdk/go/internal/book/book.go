// Package book keeps gates and ledgers in a SQL database, through the statements that every SDK
// shares. Each write is one transaction, and a read of something missing fails with [ErrNotFound].
package book

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// The store's own refusals.
var (
	ErrBudgetExceeded = &core.Error{Code: "budget_exceeded"}
	ErrNotFound       = &core.Error{Code: "not_found"}
	// ErrConflict means that another writer saved first: load again, and repeat the call.
	ErrConflict = &core.Error{Code: "conflict"}
)

// sigils has what comes before a parameter's number, in each dialect.
var sigils = map[string]string{"sqlite": "?", "postgres": "$"}

// Book may be shared by any number of goroutines, and its database by any number of processes.
type Book struct {
	db   *sql.DB
	pool session
}

// Open creates the schema if it is missing.
func Open(ctx context.Context, db *sql.DB, dialect string) (*Book, error) {
	sigil, known := sigils[dialect]
	if !known {
		return nil, refuse(core.ErrInvalidInput, `a store's dialect is "sqlite" or "postgres", not %q`, dialect)
	}
	s := &Book{db, session{parse(source("statements")+source(dialect), sigil), db}}
	return s, s.prepare(ctx)
}

// prepare creates the schema, or checks the version of the one that is there.
func (s *Book) prepare(ctx context.Context) error {
	schema := source("schema")
	known := versionLine.FindStringSubmatch(schema)[1]
	meta := values{"name": "schema_version", "value": known}
	// Creating an index locks its table even if the index exists, so a store in use is only read.
	err := s.pool.one(ctx, "find_schema", nil, new(any))
	if errors.Is(err, ErrNotFound) {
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
		return refuse(core.ErrCorruptState,
			"the store's schema is version %q, newer than this SDK's %d: upgrade Holdback", stored, newest)
	}
	return nil
}

func (s *Book) transact(ctx context.Context, write func(tx session) error) error {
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

func refuse(kind *core.Error, format string, args ...any) error {
	return &core.Error{Code: kind.Code, Message: fmt.Sprintf(format, args...)}
}

// missing gives a bare [ErrNotFound] its message.
func missing(err error, what, name string) error {
	if errors.Is(err, ErrNotFound) {
		return refuse(ErrNotFound, "there is no %s %q", what, name)
	}
	return err
}
