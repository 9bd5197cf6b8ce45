package holdback

import (
	"context"
	"errors"
	"sync"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/book"
)

// Run is the worker: it polls, cancels, asks for compensation and resumes whatever a crash left
// open. Any number of processes may run one on the same store.
//
// It outlasts a damaged blob and a store that is down, which it logs. When ctx ends it closes the
// gate's streams, and returns once nothing of the gate's is running.
func (g *Gate) Run(ctx context.Context) {
	if gauges, err := g.observeExposure(); err != nil {
		g.log.ErrorContext(ctx, "holdback: could not register the gauges", "error", err)
	} else {
		defer gauges.Unregister()
	}
	g.worker.run(ctx, g)
	g.sends.stop()
}

func (g *Gate) claim(ctx context.Context, due book.Due, busy []string) ([]job, error) {
	rows, err := g.book.ClaimDelegations(ctx, due, g.delegator, []string{protocolA2A, protocolA2A03}, busy)
	jobs := make([]job, len(rows))
	for i, row := range rows {
		jobs[i] = job{row.Supplier, func(ctx context.Context) { g.advance(ctx, row) }}
	}
	return jobs, err
}

func (g *Gate) nextWake(ctx context.Context, now time.Time) (time.Time, error) {
	return g.book.NextDelegationWake(ctx, g.delegator, now)
}

func (g *Gate) advance(ctx context.Context, row book.DelegationRow) {
	step, err := g.applyTo(ctx, row, core.Gate.Advance)
	if errors.Is(err, book.ErrConflict) {
		return // The save that won set the wake-up anew.
	}
	g.report(ctx, "advance a delegation", row.ID, err)
	var actions sync.WaitGroup
	for _, action := range step.Actions {
		actions.Go(func() { g.report(ctx, action.Kind, row.ID, g.perform(ctx, step.View, action)) })
	}
	actions.Wait()
}

func (g *Gate) perform(ctx context.Context, view core.View, action core.Action) error {
	if action.Kind == "resend" {
		return g.resend(ctx, view.ID)
	}
	land, ok := g.worker.takeOff(flight{view.ID, action.Ticket})
	if !ok {
		return nil
	}
	ctx, span := actionSpan(ctx, view.ID, view.Supplier, action)
	defer span.End()
	outcome := g.exchange(ctx, view, action.Request)
	land()
	_, err := g.reply(ctx, view.ID, action, outcome)
	return err
}

func (g *Gate) resend(ctx context.Context, id string) error {
	land, ok := g.worker.takeOff(flight{id, "send"})
	if !ok {
		return nil
	}
	defer land()
	request, _, err := g.book.LoadPayload(ctx, id)
	if err != nil {
		return err
	}
	step, err := g.apply(ctx, id, core.Gate.Submit)
	if errors.Is(err, ErrNotAllowed) {
		return nil // The task was found, or revoked, in the meantime.
	}
	if err != nil {
		return err
	}
	return g.send(ctx, outgoing{step: step, request: request, land: land})
}

// reply feeds an action's outcome back. One that a shutdown cut short is dropped, as in a crash.
func (g *Gate) reply(ctx context.Context, id string, action core.Action, outcome core.Outcome) (step core.Step, err error) {
	outcome.Ticket = action.Ticket
	err = persist(ctx, outagePatience, func() error {
		step, err = g.apply(ctx, id, func(state core.Gate, now time.Time) (core.Step, error) {
			step, err := state.Reply(outcome, now)
			if errors.Is(err, ErrInvalidInput) || errors.Is(err, ErrTooLarge) {
				return state.Reply(core.Outcome{Ticket: action.Ticket, Body: err.Error()}, now)
			}
			return step, err
		})
		return err
	})
	return step, err
}
