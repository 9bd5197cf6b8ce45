package holdback_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/holdback"
)

// chain is an orchestrator, a planner that hands its message on, and an executor.
type chain struct {
	executor      *shop
	calendar      clock
	parent, child *holdback.Delegation
}

func (c *chain) start(t *testing.T, ctx context.Context, text string) *chain {
	gate := runningGate(t)
	next, children := connect(ctx, gate, c.executor.open(t)), make(chan *holdback.Delegation, 1)
	planner := &shop{config: holdback.LedgerConfig{Issuer: "https://planner.example", Clock: c.calendar.now}}
	var onward *holdback.Onward
	planner.instead = func(ctx context.Context) error {
		terms := holdback.Terms{Hold: "1200.00 USD", Budget: "none such"}
		if _, err := onward.Named("refused").Delegate(ctx, next, holdback.Text(text), terms); !errors.Is(err, holdback.ErrInvalidInput) {
			t.Errorf("got %v for a budget that does not exist", err)
		}
		terms.Budget = ""
		child := must(onward.Delegate(ctx, next, holdback.Text(text), terms))
		if again := must(onward.Delegate(ctx, next, holdback.Text(text), terms)); again.ID() != child.ID() {
			t.Error("a repeat made a second child")
		}
		children <- child
		_, err := child.Result(ctx)
		return err
	}
	onward = planner.open(t).ledger.Onward(gate, 0)
	terms := holdback.Terms{Hold: "1250.00 USD", Settle: "manual"}
	c.parent = must(connect(ctx, runningGate(t), planner).Delegate(ctx, holdback.Text("furnish the office"), terms))
	c.child = <-children
	return c
}

func TestARevocationCascadesAndThePlannerSignsLast(t *testing.T) {
	ctx := begin(t)
	afterUndo, undoing, letGo := held()
	defer letGo()
	c := (&chain{executor: &shop{afterUndo: afterUndo}}).start(t, ctx, "hang")
	c.executor.untilPlaced(t, 1)
	ok(t, c.parent.Revoke(ctx, ""))
	<-undoing
	equal(t, must(c.parent.Result(ctx)).View.Held, 125000)
	equal(t, must(c.child.View(ctx)).Held, 120000)
	letGo()
	settled(t, c.parent, "compensated")
	equal(t, must(c.child.View(ctx)).Reason, "compensated")
	equal(t, c.executor.erp.tally(), tally{placed: 1})
}

func TestACompletedChildCanBeUndoneWhileItsParentIsYoung(t *testing.T) {
	ctx := begin(t)
	c := (&chain{executor: new(shop)}).start(t, ctx, "chairs")
	equal(t, must(c.parent.Result(ctx)).View.Task, core.TaskCompleted)
	ok(t, c.parent.Revoke(ctx, ""))
	settled(t, c.parent, "compensated")
	equal(t, c.executor.erp.tally(), tally{placed: 1})
}

func TestAChildIsPaidForOnceItsParentHasStoodAndIsThenReturned(t *testing.T) {
	ctx := begin(t)
	c := (&chain{executor: new(shop)}).start(t, ctx, "chairs")
	must(c.parent.Result(ctx))
	equal(t, must(c.child.View(ctx)).Held, 120000)
	c.calendar.skip(61 * time.Minute)
	equal(t, settled(t, c.child, "completed").Spent, 120000)
	ok(t, c.parent.Revoke(ctx, ""))
	settled(t, c.parent, "compensated")
	equal(t, must(c.child.View(ctx)).Total(), 0)
	equal(t, c.executor.erp.tally(), tally{placed: 1})
}
