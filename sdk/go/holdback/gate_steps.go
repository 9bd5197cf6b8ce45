package holdback

import (
	"context"
	"errors"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/book"
)

// event is one call to the component. It may be repeated, on a newer state.
type event func(state core.Gate, now time.Time) (core.Step, error)

// apply loads a delegation, calls the component and saves the step.
func (g *Gate) apply(ctx context.Context, id string, call event) (core.Step, error) {
	for {
		row, err := g.book.LoadDelegation(ctx, id)
		if err != nil {
			return core.Step{}, err
		}
		if step, err := g.applyTo(ctx, row, call); !errors.Is(err, book.ErrConflict) {
			return step, err
		}
	}
}

func (g *Gate) applyTo(ctx context.Context, row book.DelegationRow, call event) (core.Step, error) {
	step, err := call(row.State, g.now())
	if err != nil {
		return step, err
	}
	if err := g.book.SaveDelegation(ctx, row, step); err != nil {
		return core.Step{}, err
	}
	if step.View.Obligation == core.ObligationClosed && step.WakeAt.IsZero() {
		g.keyring.forget(row.ID)
	}
	g.saved(ctx, row.ID, step.Records, step.WakeAt)
	return step, nil
}

// open saves a new delegation, ready to send. It gives no step if the business key already names
// this same call.
func (g *Gate) open(ctx context.Context, terms core.Terms, opening book.Opening) (string, *core.Step, error) {
	for {
		var holder book.DelegationRow
		var err error
		if opening.Key != "" {
			holder, err = g.book.LoadDelegationByKey(ctx, g.delegator, opening.Key)
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			return "", nil, err
		}
		if free, err := core.Claim(holder.State, terms); err != nil || !free {
			return holder.ID, nil, err
		}
		now := g.now()
		opened, err := core.Open(terms, now)
		if err != nil {
			return "", nil, err
		}
		step, err := opened.State.Submit(now)
		if err != nil {
			return "", nil, err
		}
		step.Records = append(opened.Records, step.Records...)
		step.BudgetDelta.Held += opened.BudgetDelta.Held
		opening.Step, opening.Holder = step, holder.ID
		if err := g.book.CreateDelegation(ctx, opening); errors.Is(err, book.ErrConflict) {
			continue
		} else if err != nil {
			return "", nil, err
		}
		g.saved(ctx, step.View.ID, step.Records, step.WakeAt)
		return step.View.ID, &step, nil
	}
}
