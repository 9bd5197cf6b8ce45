package host

import (
	"context"
	"database/sql"
	"fmt"
)

// Statement is one of the engine's. If it is a Guard and changes no row, that is a conflict.
type Statement struct {
	SQL        string
	Parameters []any
	Guard      bool
}

// SQL is a [Store] on database/sql.
type SQL struct {
	DB *sql.DB
	// Dialect is "sqlite" or "postgres".
	Dialect string
}

// Config asks for ?1, ?2… in SQLite, which is what a user's driver was promised.
func (s SQL) Config() Object {
	return Object{"kind": s.Dialect, "parameter_prefix": map[string]string{"sqlite": "?", "postgres": "$"}[s.Dialect]}
}

// Fetch implements [Store].
func (s SQL) Fetch(ctx context.Context, read Read) (found []Row, _ error) {
	rows, err := s.DB.QueryContext(ctx, read.SQL.SQL, read.SQL.arguments()...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells := make([]any, len(columns))
	for i := range cells {
		cells[i] = new(any)
	}
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		row := make(Row, len(columns))
		for i, name := range columns {
			row[name] = textOrInteger(*cells[i].(*any))
		}
		found = append(found, row)
	}
	return found, rows.Err()
}

// textOrInteger lets the engine find fault with one damaged cell, and not with the whole request.
func textOrInteger(cell any) any {
	switch cell := cell.(type) {
	case nil, int64, string:
		return cell
	case []byte:
		return string(cell)
	}
	return fmt.Sprint(cell)
}

// Commit implements [Store].
func (s SQL) Commit(ctx context.Context, writes Writes) (bool, error) {
	var options sql.TxOptions
	if s.Dialect == "postgres" {
		// At a database's stricter default, the loser of a race would fail and not conflict.
		options.Isolation = sql.LevelReadCommitted
	}
	tx, err := s.DB.BeginTx(ctx, &options)
	if err != nil {
		return false, err
	}
	defer tx.Rollback()
	for _, statement := range writes.SQL {
		result, err := tx.ExecContext(ctx, statement.SQL, statement.arguments()...)
		if err != nil {
			return false, err
		}
		if statement.Guard {
			if changed, err := result.RowsAffected(); changed == 0 || err != nil {
				return false, err
			}
		}
	}
	return true, tx.Commit()
}

// arguments undoes encoding/json's floats. The engine's integers are small enough to survive them.
func (s Statement) arguments() []any {
	for i, parameter := range s.Parameters {
		if number, ok := parameter.(float64); ok {
			s.Parameters[i] = int64(number)
		}
	}
	return s.Parameters
}

// isClosedStore tells a pool that its owner has closed, which no wait will bring back.
// database/sql does not export the error.
func isClosedStore(err error) bool { return err.Error() == "sql: database is closed" }
