package holdback_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/holdback"
)

// queued is the buyer's message for the delegation "d-1", as a queue might carry it.
func queued(ctx context.Context, ledger *holdback.Ledger, taskID string, compensate bool) core.Message {
	var entry struct{ Params struct{ Ledger string } }
	must(0, must(ledger.Extension(ctx)).Decode(&entry))
	envelope := must(json.Marshal(map[string]any{
		"delegation": "d-1", "delegator": buyer, "ledger": entry.Params.Ledger,
		"currency": "USD", "opened_at": "2026-01-01T00:00:00Z", "compensate": compensate,
	}))
	return core.Message{Delegator: buyer, Envelope: string(envelope), TaskID: taskID}
}

func TestWorkFromAnyControlPlaneIsUndoneAndSignedFor(t *testing.T) {
	onEveryStore(t, func(t *testing.T, ctx context.Context, fresh func() string) {
		shop := (&shop{location: fresh(), config: holdback.LedgerConfig{AnswerWithin: patience}}).open(t)
		ledger, place := shop.ledger, shop.place
		message := queued(ctx, ledger, "job-7", false)

		work := must(ledger.Admit(ctx, message))
		if work.Decision == "start" {
			scope, stop := work.Scope(ctx)
			defer stop()
			must(place.Apply(scope, "40 chairs"))
			ok(t, work.Complete(scope))
		}

		equal(t, shop.erp.tally(), tally{placed: 1, open: 1})
		repeat := must(ledger.Admit(ctx, queued(ctx, ledger, "job-8", false)))
		equal(t, [2]string{repeat.Decision, repeat.TaskID}, [2]string{"repeat", "job-7"})
		equal(t, must(work.Cancel(ctx)), false)
		equal(t, must(work.Answer(ctx)), "")

		answer := must(ledger.Compensate(ctx, queued(ctx, ledger, "", true)))
		receipt := receiptIn.FindStringSubmatch(string(answer))[1]
		contains(t, string(must(core.Verify(receipt, must(holdback.PublicKeys(shop.config.Signer))))), `"compensated"`)
		equal(t, shop.erp.tally(), tally{placed: 1})
	})
}

func TestACancelEndsTheScope(t *testing.T) {
	ctx := begin(t)
	shop := (&shop{config: holdback.LedgerConfig{AnswerWithin: patience}}).open(t)
	scope, stop := must(shop.ledger.Admit(ctx, queued(ctx, shop.ledger, "job-7", false))).Scope(ctx)
	defer stop()
	must(shop.place.Apply(scope, "chairs"))

	work := must(shop.ledger.WorkOf(ctx, "job-7"))
	equal(t, [2]string{work.Delegator, work.ID}, [2]string{buyer, "d-1"})
	equal(t, must(work.Cancel(ctx)), true)
	<-scope.Done()
	_, err := shop.place.Named("second").Apply(scope, "tables")
	is(t, err, holdback.ErrFenced)
	is(t, work.Complete(ctx), holdback.ErrFenced)
	contains(t, string(must(work.Answer(ctx))), `"receipt"`)
	equal(t, shop.erp.tally(), tally{placed: 1})

	late, stop := must(shop.ledger.WorkOf(ctx, "job-7")).Scope(ctx)
	defer stop()
	is(t, context.Cause(late), holdback.ErrFenced)
}

func TestWorkOutsideA2AKnowsItsCaller(t *testing.T) {
	ctx := begin(t)
	ledger := new(shop).open(t).ledger
	_, err := ledger.SpeaksFor(ctx, "", buyer)
	is(t, err, holdback.ErrNotAllowed)
	message := queued(ctx, ledger, "job-7", false)
	message.Delegator = must(ledger.SpeaksFor(ctx, "rival", buyer))
	_, err = ledger.Admit(ctx, message)
	is(t, err, holdback.ErrNotAllowed)
	_, err = ledger.WorkOf(ctx, "job-7")
	is(t, err, holdback.ErrNotFound)
	_, err = ledger.Compensate(ctx, queued(ctx, ledger, "", false))
	is(t, err, holdback.ErrInvalidInput)
}

func TestAHandlersErrorAndPanicReachItsCaller(t *testing.T) {
	ctx := begin(t)
	ledger, timedOut := new(shop).open(t).ledger, errors.New("the ERP timed out")
	scope, stop := must(ledger.Admit(ctx, queued(ctx, ledger, "job-7", false))).Scope(ctx)
	defer stop()
	effect := holdback.NewEffect(ledger, holdback.EffectConfig[string, any]{
		Kind: "anything", Lease: time.Minute,
		Undo: func(context.Context, string, string, *any) error { return nil },
		Apply: func(_ context.Context, _, what string) (any, error) {
			switch what {
			case "fail":
				return nil, timedOut
			case "refuse":
				return nil, errors.Join(holdback.ErrNotApplied, timedOut)
			case "panic":
				panic(timedOut)
			}
			return make(chan int), nil
		},
	})
	for what, want := range map[string]error{"fail": timedOut, "refuse": holdback.ErrNotApplied, "not JSON": holdback.ErrInvalidInput} {
		_, err := effect.Named(what).Apply(scope, what)
		is(t, err, want)
	}
	defer func() { equal(t, recover(), any(timedOut)) }()
	effect.Apply(scope, "panic")
}

func TestACommitWhoseResultIsTooLargeIsUndoneAtOnce(t *testing.T) {
	ctx := begin(t)
	ledger := (&shop{config: holdback.LedgerConfig{AnswerWithin: patience}}).open(t).ledger
	work := must(ledger.Admit(ctx, queued(ctx, ledger, "job-7", false)))
	scope, stop := work.Scope(ctx)
	defer stop()
	_, err := holdback.NewEffect(ledger, holdback.EffectConfig[int, string]{
		Kind: "report", Lease: time.Hour,
		Apply: func(_ context.Context, _ string, size int) (string, error) { return strings.Repeat("x", size), nil },
		Undo:  func(context.Context, string, int, *string) error { return nil },
	}).Apply(scope, 25<<20)
	is(t, err, holdback.ErrInvalidInput)
	must(work.Cancel(ctx))
	contains(t, string(must(work.Answer(ctx))), `"receipt"`) // An attempt in doubt would take the hour.
}

func TestOnePassOfEachWorkerDoesWhatIsDue(t *testing.T) {
	onEveryStore(t, func(t *testing.T, ctx context.Context, fresh func() string) {
		var erpIsUp atomic.Bool
		location, calendar := fresh(), new(clock)
		shop := (&shop{
			location: fresh(), config: holdback.LedgerConfig{Clock: calendar.now, AnswerWithin: time.Millisecond},
			afterUndo: func() error { return map[bool]error{false: holdback.ErrNotYet}[erpIsUp.Load()] },
		}).open(t)
		shop.stopWorker()
		before := newGate(t, location, holdback.GateConfig{})
		id := order(ctx, connect(ctx, before, shop), "hang").ID()
		crash(before)
		shop.untilPlaced(t, 1)
		gate := newGate(t, location, holdback.GateConfig{Clock: calendar.now})
		delegation := must(gate.Get(ctx, id))
		ok(t, delegation.Revoke(ctx, ""))
		connect(ctx, gate, shop)

		equal(t, must(gate.RunDue(ctx)).IsZero(), false)
		equal(t, must(delegation.View(ctx)).Task, core.TaskCanceled)
		equal(t, must(shop.ledger.RunDue(ctx)).IsZero(), false)
		erpIsUp.Store(true)
		for _, runDue := range []func(context.Context) (time.Time, error){shop.ledger.RunDue, gate.RunDue} {
			for next := must(runDue(ctx)); !next.IsZero(); next = must(runDue(ctx)) {
				calendar.skip(max(next.Sub(calendar.now()), 0))
			}
		}
		equal(t, must(delegation.View(ctx)).Reason, "compensated")
	})
}

func TestAWaitWithNoWorkerMovesTheDelegationAlong(t *testing.T) {
	ctx := begin(t)
	shop := new(shop).open(t)
	supplier := connect(ctx, newGate(t, sqliteFile(t), holdback.GateConfig{}), shop)
	equal(t, artifact(must(order(ctx, supplier, "chairs").Result(ctx))), "ordered chairs")
	revoked := order(ctx, supplier, "hang")
	shop.untilPlaced(t, 2)
	ok(t, revoked.Revoke(ctx, ""))
	settled(t, revoked, "compensated")
	equal(t, strings.Contains(trail(ctx, revoked), token), false)
}
