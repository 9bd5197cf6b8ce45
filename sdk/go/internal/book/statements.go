package book

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
)

//go:embed sql/*.sql
var files embed.FS

var (
	commentLine = regexp.MustCompile(`(?m)^--.*$`)
	parameter   = regexp.MustCompile(`@\w+`)
	versionLine = regexp.MustCompile(`(?m)^-- version: (\d+)`)
)

func source(name string) string {
	text, err := files.ReadFile("sql/" + name + ".sql")
	if err != nil {
		panic(err) // The files are embedded.
	}
	return string(text)
}

// statement is SQL with numbered parameters, and their names in that order.
type statement struct {
	text       string
	parameters []string
}

// parse reads the named statements of a file. A driver's parameter is sigil and a number.
func parse(file, sigil string) map[string]statement {
	statements := map[string]statement{}
	for _, entry := range strings.Split(file, "\n-- name:")[1:] {
		name, body, _ := strings.Cut(entry, "\n")
		var names []string
		body = strings.TrimSpace(commentLine.ReplaceAllString(body, ""))
		body = parameter.ReplaceAllStringFunc(body, func(found string) string {
			if !slices.Contains(names, found[1:]) {
				names = append(names, found[1:])
			}
			return sigil + strconv.Itoa(slices.Index(names, found[1:])+1)
		})
		statements[strings.TrimSpace(name)] = statement{body, names}
	}
	return statements
}

type values map[string]any

// session runs named statements, on the pool or in a transaction.
type session struct {
	statements map[string]statement
	on         interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	}
}

func (s session) bind(name string, given values) (string, []any) {
	found, ok := s.statements[name]
	if !ok {
		panic("holdback: no statement " + name)
	}
	args := make([]any, len(found.parameters))
	for i, parameter := range found.parameters {
		if args[i], ok = given[parameter]; !ok {
			panic("holdback: " + name + " needs @" + parameter)
		}
	}
	return found.text, args
}

func (s session) exec(ctx context.Context, name string, given values) error {
	return s.guard(ctx, name, given, nil)
}

// guard runs a write, and returns otherwise if it changed no row.
func (s session) guard(ctx context.Context, name string, given values, otherwise error) error {
	text, args := s.bind(name, given)
	result, err := s.on.ExecContext(ctx, text, args...)
	if err != nil {
		return fmt.Errorf("holdback: %s: %w", name, err)
	}
	changed, err := result.RowsAffected()
	if err == nil && changed == 0 {
		return otherwise
	}
	return err
}

// lock takes one of PostgreSQL's locks. SQLite has none: its one writer holds the whole file.
func (s session) lock(ctx context.Context, name string, given values) error {
	if _, ok := s.statements[name]; !ok {
		return nil
	}
	return s.exec(ctx, name, given)
}

// all gives a value for each row. Columns lists where the row's columns go.
func all[T any](ctx context.Context, s session, name string, given values, columns func(*T) []any) ([]T, error) {
	text, args := s.bind(name, given)
	rows, err := s.on.QueryContext(ctx, text, args...)
	if err != nil {
		return nil, fmt.Errorf("holdback: %s: %w", name, err)
	}
	defer rows.Close()
	var found []T
	for rows.Next() {
		var row T
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, fmt.Errorf("holdback: %s: %w", name, err)
		}
		found = append(found, row)
	}
	return found, rows.Err()
}

// one scans the only row into columns, or fails with [ErrNotFound].
func (s session) one(ctx context.Context, name string, given values, columns ...any) error {
	found, err := all(ctx, s, name, given, func(*struct{}) []any { return columns })
	if err == nil && len(found) == 0 {
		return ErrNotFound
	}
	return err
}

func (s session) nextWake(ctx context.Context, name string, given values) (wake time.Time, err error) {
	if err = s.one(ctx, name, given, instant{&wake}); errors.Is(err, ErrNotFound) {
		return time.Time{}, nil
	}
	return wake, err
}

func only[T any](value *T) []any { return []any{value} }

// orZero scans a column that may be null.
type orZero[T any] struct{ into *T }

func nullable[T any](into *T) orZero[T] { return orZero[T]{into} }

func (o orZero[T]) Scan(column any) error {
	var value sql.Null[T]
	err := value.Scan(column)
	*o.into = value.V
	return err
}

// instant scans Unix milliseconds, or null.
type instant struct{ into *time.Time }

func (i instant) Scan(column any) error {
	var value sql.NullInt64
	err := value.Scan(column)
	if value.Valid {
		*i.into = time.UnixMilli(value.Int64)
	}
	return err
}

func textOrNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func timeOrNull(at core.Time) any {
	if at.IsZero() {
		return nil
	}
	return at.UnixMilli()
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}
