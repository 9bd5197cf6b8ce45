package holdback_test

import (
	"bytes"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"holdback.invalid/holdback.git/sdk/go/holdback"
	"holdback.invalid/holdback.git/sdk/go/sqlstore"
)

// blackHole is a proxy whose connections can go silent without closing, as after a failover.
type blackHole struct {
	location string
	// generation silences the connections that were made before it last grew.
	generation atomic.Int32
	// silenceAfter, once a client has sent it, silences that one connection.
	silenceAfter atomic.Pointer[string]
}

func newBlackHole(t *testing.T, database string) *blackHole {
	address, listener := must(url.Parse(database)), must(net.Listen("tcp", "127.0.0.1:0"))
	server, hole := address.Host, new(blackHole)
	address.Host = listener.Addr().String()
	hole.location = address.String()
	closing := make(chan struct{})
	t.Cleanup(func() { close(closing); listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			upstream, born, silent := must(net.Dial("tcp", server)), hole.generation.Load(), new(atomic.Bool)
			relay := func(from, to net.Conn) {
				defer to.Close()
				for buffer := make([]byte, 32<<10); ; {
					count, err := from.Read(buffer)
					if silent.Load() || hole.generation.Load() != born {
						<-closing
					}
					if last := hole.silenceAfter.Load(); last != nil && bytes.Contains(buffer[:count], []byte(*last)) {
						silent.Store(hole.silenceAfter.CompareAndSwap(last, nil))
					}
					if to.Write(buffer[:count]); err != nil {
						return
					}
				}
			}
			go relay(client, upstream)
			go relay(upstream, client)
		}
	}()
	return hole
}

func TestTheWorkerOutlastsConnectionsThatGoSilent(t *testing.T) {
	ctx := begin(t)
	database, shop := postgresDatabase(t), new(shop).open(t)
	hole := newBlackHole(t, database)
	store := must(sqlstore.Open(ctx, hole.location))
	t.Cleanup(func() { go store.Close() }) // Closing waits for connections that will never answer.
	var filling sync.WaitGroup
	for range 8 {
		filling.Go(func() { must(store.DB().Exec("SELECT pg_sleep(0.5)")) })
	}
	filling.Wait()
	gate := must(holdback.NewGate(ctx, store, holdback.GateConfig{Delegator: buyer, Logger: new(journal).logger()}))
	id := order(ctx, connect(ctx, gate, shop), "hang").ID()
	shop.untilPlaced(t, 1)
	running(t, gate.Run)

	hole.generation.Add(1)
	// This gate has no credentials, so only the other's worker can send the cancel.
	elsewhere := must(newGate(t, database, holdback.GateConfig{}).Get(ctx, id))
	ok(t, elsewhere.Revoke(ctx, ""))
	settled(t, elsewhere, "compensated")
}

func TestATransactionThatGoesSilentDoesNotKeepTheBudgetLocked(t *testing.T) {
	ctx := begin(t)
	database, shop := postgresDatabase(t), new(shop).open(t)
	hole := newBlackHole(t, database)
	cutOff, other := newGate(t, hole.location, holdback.GateConfig{}), newGate(t, database, holdback.GateConfig{})
	ok(t, other.SetBudget(ctx, "q4", "10.00 USD"))
	terms, failed := holdback.Terms{Hold: "1.00 USD", Budget: "q4"}, make(chan error)

	hole.silenceAfter.Store(new("UPDATE holdback_budgets"))
	go func() {
		_, err := connect(ctx, cutOff, shop).Delegate(ctx, holdback.Text("hang"), terms)
		failed <- err
	}()
	until(t, "the transaction is cut off", func() bool { return hole.silenceAfter.Load() == nil })
	must(connect(ctx, other, shop).Delegate(ctx, holdback.Text("hang"), terms))
	equal(t, <-failed != nil, true)
	equal(t, must(cutOff.Budget(ctx, "q4")).Held, 100)
	equal(t, shop.executions.Load(), 1)
}

// pgBouncer pools a database's connections by transaction, with no support for prepared statements.
func pgBouncer(t *testing.T, database string) string {
	address, free := must(url.Parse(database)), must(net.Listen("tcp", "127.0.0.1:0"))
	free.Close()
	settings := filepath.Join(t.TempDir(), "pgbouncer.ini")
	ok(t, os.WriteFile(settings, fmt.Appendf(nil, `[databases]
* = host=127.0.0.1 port=%s user=holdback
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_reset_query_always = 1
`, address.Port(), free.Addr().(*net.TCPAddr).Port), 0o644))
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer"
	}
	pooler := exec.Command(program, "--quiet", settings)
	if os.Getuid() == 0 {
		pooler.Args = append(pooler.Args, "--user=nobody") // It refuses to run as root.
	}
	pooler.Stderr = t.Output()
	ok(t, pooler.Start())
	t.Cleanup(func() { pooler.Process.Kill(); pooler.Wait() })
	address.Host = free.Addr().String()
	until(t, "PgBouncer listens", func() bool { return direct(t, address.String()).Ping() == nil })
	return address.String()
}

func TestBothSidesWorkThroughPgBouncer(t *testing.T) {
	ctx := begin(t)
	location := pgBouncer(t, postgresDatabase(t))
	shop := (&shop{location: location}).open(t)
	ids, refused := race(t, ctx, location, shop, holdback.Terms{Hold: "1.00 USD", Budget: "q4"})
	equal(t, refused, 5)
	shop.untilPlaced(t, 3)
	gate := newGate(t, location, holdback.GateConfig{})
	connect(ctx, gate, shop)
	for id := range ids {
		delegation := must(gate.Get(ctx, id))
		ok(t, delegation.Revoke(ctx, ""))
		settled(t, delegation, "compensated")
	}
	equal(t, must(gate.Budget(ctx, "q4")).Available, 300)
}

func TestAURLForLibpqIsTaken(t *testing.T) {
	ctx := begin(t)
	database := postgresDatabase(t)
	const parameters = "?connect_timeout=30&channel_binding=prefer&sslmode=disable&gssencmode=disable&keepalives=1" +
		"&keepalives_idle=30&tcp_user_timeout=9000&fallback_application_name=shop&target_session_attrs=read-write"
	ok(t, newGate(t, database+parameters, holdback.GateConfig{}).SetBudget(ctx, "q4", "1.00 USD"))
	for _, unmet := range []string{"gssencmode=require", "channel_binding=require", "sslcrl=revoked.pem"} {
		if _, err := sqlstore.Open(ctx, database+"?"+unmet); err == nil {
			t.Errorf("%s was ignored", unmet)
		}
	}
}

func TestADatabasesStricterIsolationFailsNoRacer(t *testing.T) {
	ctx := begin(t)
	database := postgresDatabase(t)
	must(direct(t, database).Exec("ALTER DATABASE " + filepath.Base(database) + " SET default_transaction_isolation = serializable"))
	ids, _ := race(t, ctx, database, new(shop).open(t), holdback.Terms{Hold: "1.00 USD", Budget: "q4"})
	equal(t, len(ids), 3)
}
