// What is Go's own about money. tests/conformance has the stories that every SDK shares.

package holdback_test

import (
	"context"
	"testing"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/holdback"
)

// Programs compare these, and use them as keys.
var (
	_ map[holdback.Terms]bool
	_ map[holdback.Budget]bool
	_ map[holdback.View]bool
)

func TestALoopOverTheJournalMayEndEarlyAndHearsOfAnError(t *testing.T) {
	onEveryStore(t, func(t *testing.T, ctx context.Context, fresh func() string) {
		gate := newGate(t, fresh(), holdback.GateConfig{})
		ok(t, gate.SetBudget(ctx, "q4", "1.00 USD"))
		ok(t, gate.Freeze(ctx, "q4", holdback.Attribution{By: "ann"}))
		var seen []holdback.JournalEntry
		for entry, err := range gate.Journal(ctx, holdback.JournalQuery{Budget: "q4"}) {
			seen = append(seen, must(entry, err))
			break
		}
		equal(t, len(seen), 1)
		equal(t, *seen[0].Limit, 100)

		var failures []error
		for _, err := range gate.Journal(ctx, holdback.JournalQuery{Period: "last week"}) {
			failures = append(failures, err)
		}
		equal(t, len(failures), 1)
		is(t, failures[0], holdback.ErrInvalidInput)
	})
}

func TestADecisionNeedsTheViewOfItsOwnDelegation(t *testing.T) {
	ctx, gate, shop := begin(t), runningGate(t), new(books)
	place := holdback.NewGuardedFunction(gate, shop.function())
	ok(t, gate.SetBudgetWith(ctx, "q4", "5000 USD", holdback.BudgetOptions{ApprovalOver: "1 USD"}))
	terms, ann := holdback.Terms{Hold: "1250.00 USD", Budget: "q4"}, holdback.Attribution{By: "ann"}
	chairs, desks := must(place.Call(ctx, purchase{Item: "chairs"}, terms)), must(place.Call(ctx, purchase{Item: "desks"}, terms))

	is(t, desks.Approve(ctx, oversight, must(chairs.View(ctx)), ann), holdback.ErrInvalidInput)
	ok(t, chairs.Approve(ctx, oversight, must(chairs.View(ctx)), ann))
	settled(t, chairs, "completed")
	equal(t, shop.standing(), "chairs")
}

func TestAWaitForAReturnThatIsCutShortCreditsNothing(t *testing.T) {
	ctx, gate := begin(t), runningGate(t)
	config := new(books).function()
	config.Undo = func(context.Context, holdback.StepContext, entry) error { return nil }
	chairs := must(holdback.NewGuardedFunction(gate, config).Call(ctx, purchase{Item: "chairs"}, onCompletion))
	settled(t, chairs, "completed")

	ended, end := context.WithCancel(ctx)
	end()
	view, err := must(chairs.TakeBack(ctx, "wrong colour", holdback.ReturnOptions{})).Settled(ended)
	is(t, err, holdback.ErrCompensationUnconfirmed)
	is(t, err, context.Canceled)
	equal(t, view, holdback.ReturnView{Obligation: core.ObligationRevocationPendingCompensation, Amount: 125000})
	equal(t, must(chairs.View(ctx)).Total(), 125000)
}
