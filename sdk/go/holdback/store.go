package holdback

import "database/sql"

// Store is the SQL database of a [Gate] or a [Ledger]. Package sqlstore opens SQLite and
// PostgreSQL; to bring another driver for one of the two, implement this. Holdback supplies the
// schema and the statements, so a Store keeps working when a later version adds a query.
type Store interface {
	// DB must commit durably. Its parameters are ?1, ?2… in SQLite, and $1, $2… in PostgreSQL.
	DB() *sql.DB
	// Dialect is "sqlite" or "postgres".
	Dialect() string
}
