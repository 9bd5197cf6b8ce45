package holdback

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/book"
)

// How often a waiting caller looks for what another process saved.
const watchInterval = 250 * time.Millisecond

// Settled waits until the obligation has closed. If ctx ends first, it gives the last view and an
// error that is both [ErrCompensationUnconfirmed] and ctx's, and nothing is released.
func (d *Delegation) Settled(ctx context.Context) (View, error) {
	state, view, err := d.await(ctx, watchInterval, func(view View) bool {
		return view.Obligation == core.ObligationClosed
	})
	if isRefusal(err) {
		return view, err
	}
	if state == "" {
		return view, fmt.Errorf("%w: %w", ErrCompensationUnconfirmed, err)
	}
	if _, unsettled := state.Release(d.gate.now()); unsettled != nil {
		return view, errors.Join(unsettled, err)
	}
	return view, nil
}

// Denied waits until every surface of the work's [Authority] refuses its token, which may be long
// after the obligation has closed. It fails with [ErrNotAllowed] if the token is not to be revoked.
func (d *Delegation) Denied(ctx context.Context) (View, error) {
	_, view, err := d.await(ctx, watchInterval, func(view View) bool {
		paidFor := view.Authority == core.AuthorityGranted && view.Obligation == core.ObligationClosed
		return paidFor || view.Authority == core.AuthorityUntracked || view.Authority == core.AuthorityDenied
	})
	if err == nil && view.Authority != core.AuthorityDenied {
		err = refuse(ErrNotAllowed, "the work has no authority, or was not taken back: its token stays")
	}
	return view, err
}

// await waits for a view that is ready, through any outage of the store. It gives the last state
// that it read, and reads once even if ctx has ended.
func (d *Delegation) await(ctx context.Context, interval time.Duration, ready func(View) bool) (state core.Gate, view View, err error) {
	done := false
	d.gate.changes.await(ctx, d.id, interval, func() bool {
		reading, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestSleep)
		defer cancel()
		var row book.DelegationRow
		if row, err = d.gate.book.LoadDelegation(reading, d.id); err == nil {
			state = row.State
			view, err = state.Inspect(d.gate.now())
		}
		done = isRefusal(err) || err == nil && ready(view)
		return done
	})
	if !done {
		err = errors.Join(ctx.Err(), err)
	}
	return state, view, err
}

// Result is where the work stopped. A canceled or failed task is a result, not an error.
type Result struct {
	View View
	// Task has whatever artifacts were made, partial ones too. Its status holds any question.
	Task *a2a.Task
	// Message is set instead of Task if the supplier answered without one.
	Message *a2a.Message
}

// Result waits until the task has ended or asks for input, or the obligation has closed. An ended
// task does not mean that its effects are undone: for that, see [Delegation.Settled].
func (d *Delegation) Result(ctx context.Context) (Result, error) {
	_, view, err := d.await(ctx, watchInterval, func(view View) bool {
		return view.Task.Ended() || view.Task == core.TaskInterrupted || view.Obligation == core.ObligationClosed
	})
	result := Result{View: view}
	if err != nil {
		return result, err
	}
	_, stored, err := d.gate.book.LoadPayload(ctx, d.id)
	if err != nil {
		return result, err
	}
	route := routeOf(view)
	event, err := route.decode(stored)
	if err != nil {
		return result, fmt.Errorf("the supplier's answer is not A2A: %w", err)
	}
	result.Task, _ = event.(*a2a.Task)
	result.Message, _ = event.(*a2a.Message)
	// A status that came alone, as a push does, leaves the stored task behind. A stored question
	// could be an earlier one.
	stopped := view.Task.Ended() || view.Task == core.TaskInterrupted
	current := result.Task != nil && result.Task.Status.State.Terminal()
	if stopped && !current && view.TaskID != "" && view.Task != core.TaskGone {
		task, err := d.gate.getTask(ctx, route, view.TaskID)
		if err != nil {
			return result, err
		}
		result.Task, result.Message = task, nil
	}
	return result, nil
}
