package holdback_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/holdback"
	"holdback.invalid/holdback.git/sdk/go/internal/memstore"
	"holdback.invalid/holdback.git/sdk/go/sqlstore"
)

const (
	buyer    = "https://buyer.example"
	issuer   = "https://supplier.example"
	token    = "token-of-the-buyer"
	patience = 90 * time.Second
)

var (
	oversight   = must(holdback.GenerateKey(holdback.Ed25519))
	postgresDir string
	databases   atomic.Int32
	postgresURL = sync.OnceValue(func() string {
		postgresDir = must(os.MkdirTemp("", "holdback-postgres-"))
		return postgres("start")
	})
)

func TestMain(m *testing.M) {
	m.Run()
	if postgresDir != "" {
		postgres("stop")
		os.RemoveAll(postgresDir)
	}
}

func postgres(command string) string {
	run := exec.Command("../../../scripts/postgres", command, postgresDir)
	run.Path = must(filepath.Abs(run.Path))
	run.Stderr = os.Stderr
	return strings.TrimSpace(string(must(run.Output())))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q lacks %q", text, part)
	}
}

func until(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// begin makes a test parallel, and gives it a context with a time limit.
func begin(t *testing.T) context.Context {
	t.Parallel()
	return limited(t)
}

func limited(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func sqliteFile(t *testing.T) string { return filepath.Join(t.TempDir(), "holds 100%?.db") }

func postgresDatabase(t *testing.T) string {
	name := fmt.Sprint("test_", databases.Add(1))
	must(direct(t, postgresURL()).Exec("CREATE DATABASE " + name))
	return strings.TrimSuffix(postgresURL(), "postgres") + name
}

// keyValueStores maps locations to their *memstore.Store.
var keyValueStores sync.Map

func keyValueStore(*testing.T) string {
	location := fmt.Sprint("key-value ", databases.Add(1))
	keyValueStores.Store(location, new(memstore.Store))
	return location
}

type storeTest func(t *testing.T, ctx context.Context, fresh func() string)

func onBothDatabases(t *testing.T, test storeTest) {
	on(t, test, map[string]func(*testing.T) string{"sqlite": sqliteFile, "postgres": postgresDatabase})
}

func onEveryStore(t *testing.T, test storeTest) {
	on(t, test, map[string]func(*testing.T) string{"sqlite": sqliteFile, "postgres": postgresDatabase, "key-value": keyValueStore})
}

func on(t *testing.T, test storeTest, stores map[string]func(*testing.T) string) {
	t.Parallel()
	for name, create := range stores {
		t.Run(name, func(t *testing.T) { test(t, begin(t), func() string { return create(t) }) })
	}
}

// direct goes round the store, to damage it or to look inside.
func direct(t *testing.T, location string) *sql.DB {
	driver := "pgx"
	if !strings.HasPrefix(location, "postgres") {
		driver = "sqlite"
		location = "file:" + strings.NewReplacer("%", "%25", "?", "%3f").Replace(location) + "?_pragma=busy_timeout(30000)"
	}
	db := must(sql.Open(driver, location))
	t.Cleanup(func() { db.Close() })
	return db
}

func openStore(t *testing.T, location string) holdback.Store {
	if own, found := keyValueStores.Load(location); found {
		return holdback.KeyValue(own.(*memstore.Store))
	}
	store := must(sqlstore.Open(t.Context(), location))
	t.Cleanup(func() { store.Close() })
	return store
}

// running runs a worker until the test ends, or until it is stopped.
func running(t *testing.T, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var worker sync.WaitGroup
	worker.Go(func() { run(ctx) })
	stop = func() { cancel(); worker.Wait() }
	t.Cleanup(stop)
	return stop
}

// crash cuts short whatever a gate with no worker is doing in the background.
func crash(gate *holdback.Gate) {
	ended, end := context.WithCancel(context.Background())
	end()
	gate.Run(ended)
}

// journal is a log that a test can read.
type journal struct {
	sync.Mutex
	text bytes.Buffer
}

func (j *journal) Write(line []byte) (int, error) {
	j.Lock()
	defer j.Unlock()
	return j.text.Write(line)
}

func (j *journal) String() string {
	j.Lock()
	defer j.Unlock()
	return j.text.String()
}

func (j *journal) logger() *slog.Logger { return slog.New(slog.NewTextHandler(j, nil)) }

// clock runs with real time, and can be put forward.
type clock struct{ ahead atomic.Int64 }

func (c *clock) now() time.Time        { return time.Now().Add(time.Duration(c.ahead.Load())) }
func (c *clock) skip(by time.Duration) { c.ahead.Add(int64(by)) }

func newGate(t *testing.T, location string, config holdback.GateConfig) *holdback.Gate {
	config.Delegator, config.Oversight = buyer, must(holdback.PublicKeys(oversight))
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	return must(holdback.NewGate(t.Context(), openStore(t, location), config))
}

func runningGate(t *testing.T) *holdback.Gate {
	gate := newGate(t, sqliteFile(t), holdback.GateConfig{})
	running(t, gate.Run)
	return gate
}

var credentials = holdback.Credentials{Token: holdback.StaticToken("Bearer " + token + "\r\n")}

func connect(ctx context.Context, gate *holdback.Gate, to *shop) *holdback.Supplier {
	return must(gate.Connect(ctx, to.URL, holdback.SupplierConfig{Credentials: credentials}))
}

func order(ctx context.Context, from *holdback.Supplier, text string) *holdback.Delegation {
	return must(from.Delegate(ctx, holdback.Text(text), holdback.Terms{Hold: "1250.00 USD"}))
}

func untilObligation(t *testing.T, delegation *holdback.Delegation, want core.Obligation) (view holdback.View) {
	t.Helper()
	until(t, "the obligation is "+string(want), func() bool {
		view = must(delegation.View(t.Context()))
		return view.Obligation == want
	})
	return view
}

func settled(t *testing.T, delegation *holdback.Delegation, reason string) holdback.View {
	t.Helper()
	view, err := delegation.Settled(limited(t))
	if err != nil || view.Reason != reason {
		t.Fatalf("want %s, got %+v: %v", reason, view, err)
	}
	return view
}
