package holdback

import (
	"context"
	"database/sql"
	"encoding/json"

	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

// Store is the database of a [Gate] or a [Ledger]. Package sqlstore opens SQLite and PostgreSQL; to
// bring another driver for one of the two, implement this. Holdback supplies the schema and the
// statements, so a Store keeps working when a later version adds a query. For any other database,
// see [KeyValue].
type Store interface {
	// DB must commit durably. Its parameters are ?1, ?2… in SQLite, and $1, $2… in PostgreSQL.
	DB() *sql.DB
	// Dialect is "sqlite" or "postgres".
	Dialect() string
}

// KeyValueStore is a database of your own. It must be safe for concurrent use, and a read must see
// every commit that has returned, on any replica. Package storetest checks one.
//
// Keys are ASCII. Values are text, and never empty: an empty one stands for a key that is absent.
type KeyValueStore interface {
	// Get gives the value under key.
	Get(ctx context.Context, key string) (string, error)
	// Scan gives the first limit entries with start <= key < end, in the order of the keys' bytes.
	Scan(ctx context.Context, start, end string, limit int) ([]KeyValueEntry, error)
	// Commit writes all of the batch's Set, atomically and durably, if every entry of its Expect is as
	// it says. Otherwise it changes nothing, and gives false. It must not repeat a commit that may have
	// landed, which would read as a conflict: give the error.
	Commit(ctx context.Context, batch KeyValueBatch) (bool, error)
}

// KeyValueEntry is a key and its value.
type KeyValueEntry struct{ Key, Value string }

// KeyValueBatch is one conditional write. An entry with no value expects its key to be
// absent, or deletes it.
type KeyValueBatch struct{ Expect, Set []KeyValueEntry }

// KeyValue lets a [Gate] or a [Ledger] use a store of your own. The result has no DB.
func KeyValue(store KeyValueStore) Store { return keyValue{store} }

type keyValue struct{ store KeyValueStore }

func (keyValue) DB() *sql.DB     { return nil }
func (keyValue) Dialect() string { return "key_value" }

func (k keyValue) Config() object { return object{"kind": k.Dialect()} }

func (k keyValue) Fetch(ctx context.Context, read host.Read) (rows []host.Row, err error) {
	entries := []KeyValueEntry{{Key: read.Get}}
	if read.Scan != nil {
		entries, err = k.store.Scan(ctx, read.Scan.Start, read.Scan.End, read.Scan.Limit)
	} else {
		entries[0].Value, err = k.store.Get(ctx, read.Get)
	}
	for _, entry := range entries {
		if entry.Value != "" {
			rows = append(rows, host.Row{"key": entry.Key, "value": entry.Value})
		}
	}
	return rows, err
}

func (k keyValue) Commit(ctx context.Context, writes host.Writes) (bool, error) {
	var batch KeyValueBatch
	if err := json.Unmarshal(writes.Batch, &batch); err != nil {
		return false, err
	}
	return k.store.Commit(ctx, batch)
}

func storeForHost(store Store) (host.Store, error) {
	if own, ok := store.(keyValue); ok {
		return own, nil
	}
	if dialect := store.Dialect(); dialect != "sqlite" && dialect != "postgres" {
		return nil, refuse(ErrInvalidInput, `a store's dialect is "sqlite" or "postgres", not %q`, dialect)
	}
	return host.SQL{DB: store.DB(), Dialect: store.Dialect()}, nil
}
