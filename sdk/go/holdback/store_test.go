package holdback_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/holdback"
	"holdback.invalid/holdback.git/sdk/go/internal/memstore"
)

// race has several gates, each with connections of its own, open a new store and delegate at once.
func race(t *testing.T, ctx context.Context, location string, to *shop, terms holdback.Terms) (ids map[string]bool, refused int) {
	ids = map[string]bool{}
	var racers sync.WaitGroup
	var mutex sync.Mutex
	for range 8 {
		racers.Go(func() {
			gate := newGate(t, location, holdback.GateConfig{})
			must(0, gate.SetBudget(ctx, "q4", "3.00 USD"))
			delegation, err := connect(ctx, gate, to).Delegate(ctx, holdback.Text("hang"), terms)
			mutex.Lock()
			defer mutex.Unlock()
			if errors.Is(err, holdback.ErrBudgetExceeded) {
				refused++
			} else {
				ids[must(delegation, err).ID()] = true
			}
		})
	}
	racers.Wait()
	return ids, refused
}

func TestRacersDoNotPassABudget(t *testing.T) {
	onEveryStore(t, func(t *testing.T, ctx context.Context, fresh func() string) {
		location, shop := fresh(), new(shop).open(t)
		ids, refused := race(t, ctx, location, shop, holdback.Terms{Hold: "1.00 USD", Budget: "q4"})
		equal(t, len(ids), 3)
		equal(t, refused, 5)
		equal(t, shop.executions.Load(), 3)
		gate := newGate(t, location, holdback.GateConfig{})
		equal(t, must(gate.Budget(ctx, "q4")), holdback.Budget{Name: "q4", Currency: "USD", Limit: 300, Held: 300})
		is(t, gate.SetBudget(ctx, "q4", "2.00 USD"), holdback.ErrBudgetExceeded)
		is(t, gate.SetBudget(ctx, "q4", "9.00 EUR"), holdback.ErrInvalidInput)
	})
}

func TestABusinessKeyNamesOneDelegation(t *testing.T) {
	onEveryStore(t, func(t *testing.T, ctx context.Context, fresh func() string) {
		location, shop := fresh(), new(shop).open(t)
		terms := holdback.Terms{Hold: "3.00 USD", Budget: "q4", Key: "req-812"}
		ids, refused := race(t, ctx, location, shop, terms)
		equal(t, len(ids), 1)
		equal(t, refused, 0)
		shop.untilPlaced(t, 1)

		gate := newGate(t, location, holdback.GateConfig{})
		supplier, first := connect(ctx, gate, shop), must(gate.Find(ctx, "req-812"))
		_, err := supplier.Delegate(ctx, holdback.Text("tables"), terms)
		is(t, err, holdback.ErrInvalidInput)
		// A gate that is connected would start the cancel, and could close it before the next call.
		unconnected := newGate(t, location, holdback.GateConfig{})
		ok(t, must(unconnected.Get(ctx, first.ID())).Revoke(ctx, ""))
		terms.Supersedes = first.ID()
		_, err = supplier.Delegate(ctx, holdback.Text("tables"), terms)
		is(t, err, holdback.ErrCompensationUnconfirmed)

		running(t, gate.Run)
		settled(t, first, "compensated")
		second := must(supplier.Delegate(ctx, holdback.Text("tables"), terms))
		equal(t, must(gate.Find(ctx, "req-812")).ID(), second.ID())
		settled(t, second, "completed")
		equal(t, shop.erp.tally(), tally{placed: 2, open: 1})
	})
}

// overtaken lets another process go first, just before its next read of a budget.
type overtaken struct {
	holdback.KeyValueStore
	by atomic.Pointer[func()]
}

func (o *overtaken) Get(ctx context.Context, key string) (string, error) {
	if by := o.by.Load(); strings.HasPrefix(key, "budgets/") && by != nil && o.by.CompareAndSwap(by, nil) {
		(*by)()
	}
	return o.KeyValueStore.Get(ctx, key)
}

func TestARepeatIsNotRefusedForTheMoneyThatItsTwinHolds(t *testing.T) {
	ctx := begin(t)
	shop, store := new(shop).open(t), &overtaken{KeyValueStore: new(memstore.Store)}
	gate := must(holdback.NewGate(ctx, holdback.KeyValue(store), holdback.GateConfig{Delegator: buyer}))
	ok(t, gate.SetBudget(ctx, "q4", "3.00 USD"))
	supplier, terms := connect(ctx, gate, shop), holdback.Terms{Hold: "3.00 USD", Budget: "q4", Key: "req-812"}
	var twin *holdback.Delegation
	store.by.Store(new(func() { twin = must(supplier.Delegate(ctx, holdback.Text("hang"), terms)) }))
	repeat, err := supplier.Delegate(ctx, holdback.Text("hang"), terms)
	ok(t, err)
	equal(t, repeat.ID(), twin.ID())
}

func TestARevokedIdentityGetsNoMoreWork(t *testing.T) {
	onEveryStore(t, func(t *testing.T, ctx context.Context, fresh func() string) {
		gate := newGate(t, fresh(), holdback.GateConfig{})
		supplier := connect(ctx, gate, new(shop).open(t))
		open := order(ctx, supplier, "hang")
		_, err := supplier.Delegate(ctx, holdback.Text("chairs"), holdback.Terms{Hold: "1.00 USD", ID: open.ID()})
		is(t, err, holdback.ErrInvalidInput)
		equal(t, must(gate.RevokeIdentity(ctx, supplier.Name(), "key leaked"))[0], open.ID())
		equal(t, must(open.View(ctx)).Obligation, core.ObligationEscalated)
		_, err = supplier.Delegate(ctx, holdback.Text("chairs"), holdback.Terms{Hold: "1.00 USD"})
		is(t, err, holdback.ErrNotAllowed)
	})
}

func damage(t *testing.T, location, table, id string) {
	rot := "\xff" // Only SQLite can hold text that is not UTF-8.
	if strings.HasPrefix(location, "postgres") {
		rot = "x"
	}
	must(direct(t, location).Exec("UPDATE "+table+" SET state = state || $1, version = version + 1, due_at = 1 WHERE id = $2", rot, id))
}

func TestADamagedBlobIsReportedAndStopsNothing(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, ctx context.Context, fresh func() string) {
		location, log := fresh(), new(journal)
		gate := newGate(t, location, holdback.GateConfig{Logger: log.logger()})
		supplier := connect(ctx, gate, new(shop).open(t))
		damaged, sound := order(ctx, supplier, "hang"), order(ctx, supplier, "hang")
		damage(t, location, "holdback_delegations", damaged.ID())
		ok(t, sound.Revoke(ctx, ""))
		running(t, gate.Run)
		must(sound.Settled(ctx))
		until(t, "the damage is logged", func() bool { return log.String() != "" })
		contains(t, log.String(), damaged.ID())
		_, err := damaged.Settled(ctx)
		is(t, err, holdback.ErrCorruptState)
		open := order(ctx, supplier, "hang")
		holds := must(gate.Holds(ctx, issuer))
		equal(t, len(holds), 1)
		equal(t, holds[0].ID(), open.ID())
	})
}

func TestADamagedLedgerIsReportedAndStopsNothing(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, ctx context.Context, fresh func() string) {
		log := new(journal)
		shop := (&shop{location: fresh(), config: holdback.LedgerConfig{Logger: log.logger()}}).open(t)
		supplier := connect(ctx, runningGate(t), shop)
		damaged, sound := order(ctx, supplier, "hang"), order(ctx, supplier, "hang")
		shop.untilPlaced(t, 2)
		damage(t, shop.location, "holdback_ledgers", damaged.ID())
		until(t, "the damage is logged", func() bool { return strings.Contains(log.String(), damaged.ID()) })
		contains(t, log.String(), "corrupt_state")
		ok(t, sound.Revoke(ctx, ""))
		settled(t, sound, "compensated")
	})
}

func TestARowThatHoldsAnothersStateIsRefused(t *testing.T) {
	ctx := begin(t)
	location := sqliteFile(t)
	supplier := connect(ctx, newGate(t, location, holdback.GateConfig{}), new(shop).open(t))
	first, second := order(ctx, supplier, "hang"), order(ctx, supplier, "hang")
	// Without a new version, the save of the stream's next event could put the right state back.
	const overwrite = "UPDATE holdback_delegations SET version = version + 1, state = (SELECT state FROM holdback_delegations WHERE id = $1) WHERE id = $2"
	must(direct(t, location).Exec(overwrite, second.ID(), first.ID()))
	is(t, first.Revoke(ctx, ""), holdback.ErrCorruptState)
}

func TestANewerSchemaIsRefused(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, ctx context.Context, fresh func() string) {
		location := fresh()
		newGate(t, location, holdback.GateConfig{})
		must(direct(t, location).Exec("UPDATE holdback_meta SET value = '99' WHERE name = 'schema_version'"))
		_, err := holdback.NewGate(ctx, openStore(t, location), holdback.GateConfig{Delegator: buyer})
		is(t, err, holdback.ErrCorruptState)
		contains(t, err.Error(), "99")
	})
}

// Not parallel: the other tests share the server.
func TestBothWorkersOutlastADatabaseCrash(t *testing.T) {
	ctx := limited(t)
	shop, gate := (&shop{location: postgresDatabase(t)}).open(t), newGate(t, postgresDatabase(t), holdback.GateConfig{})
	running(t, gate.Run)
	delegation := order(ctx, connect(ctx, gate, shop), "hang")
	shop.untilArtifact(t, delegation)
	postgres("restart")
	until(t, "the store is back", func() bool { return delegation.Revoke(ctx, "") == nil })
	settled(t, delegation, "compensated")
	equal(t, shop.erp.tally(), tally{placed: 1})
}

func TestTheRequestIsStoredAsEverySDKStoresIt(t *testing.T) {
	ctx := begin(t)
	location := sqliteFile(t)
	supplier := connect(ctx, newGate(t, location, holdback.GateConfig{}), new(shop).open(t))
	message := holdback.Text("<é> & \u2028 \\u2028")
	message.Metadata = map[string]any{"z": int64(9007199254740991), "a": true}
	message.ContextID, message.Role = "c-1", a2a.MessageRoleUnspecified
	delegation := must(supplier.Delegate(ctx, message, holdback.Terms{Hold: "1.00 USD"}))
	var request string
	ok(t, direct(t, location).QueryRow("SELECT request FROM holdback_requests WHERE id = $1", delegation.ID()).Scan(&request))
	equal(t, request, `{"message":{"metadata":{"a":true,"z":9007199254740991},"parts":[{"text":"<é> & `+"\u2028"+` \\u2028"}],"role":"ROLE_USER"}}`)
	equal(t, len(message.Metadata), 2)
	// An A2A server holds every number as a float, and would act on some other number.
	_, err := supplier.Delegate(ctx, holdback.Data(int64(1<<53+1)), holdback.Terms{Hold: "1.00 USD"})
	is(t, err, holdback.ErrInvalidInput)
}

func TestEachRecordIsAnnouncedOnceItIsSaved(t *testing.T) {
	ctx := begin(t)
	var announced atomic.Int32
	gate := newGate(t, sqliteFile(t), holdback.GateConfig{OnRecord: func(holdback.AuditRecord) {
		announced.Add(1)
		panic("the callback is broken")
	}})
	stop := running(t, gate.Run)
	delegation := order(ctx, connect(ctx, gate, new(shop).open(t)), "chairs")
	settled(t, delegation, "completed")
	stop()
	equal(t, int(announced.Load()), len(must(delegation.Records(ctx))))
}
