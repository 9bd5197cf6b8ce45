package holdback

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/book"
)

const acceptInterval = 2 * time.Second

// Run is the worker: it undoes fenced work, reads it back and signs the receipts. Declare every
// [Effect] first. Any number of processes may run one on the same store.
//
// It outlasts a damaged blob and a store that is down, which it logs. It returns once ctx has
// ended and its handlers have returned.
func (l *Ledger) Run(ctx context.Context) {
	var accepting sync.WaitGroup
	defer accepting.Wait()
	accepting.Go(func() {
		for sleep(ctx, acceptInterval, nil) {
			if onward := l.onward.Load(); onward != nil {
				l.report(ctx, "look for delegations to accept", "", onward.acceptStanding(ctx))
			}
		}
	})
	l.worker.run(ctx, l)
}

func (l *Ledger) claim(ctx context.Context, due book.Due, _ []string) ([]job, error) {
	claimed, err := l.book.ClaimLedgers(ctx, due)
	jobs := make([]job, len(claimed))
	for i, work := range claimed {
		jobs[i].run = func(ctx context.Context) { l.advance(ctx, work) }
	}
	return jobs, err
}

func (l *Ledger) nextWake(ctx context.Context, now time.Time) (time.Time, error) {
	return l.book.NextLedgerWake(ctx, now)
}

func (l *Ledger) advance(ctx context.Context, work book.Work) {
	step, err := l.apply(ctx, work, nil, func(state core.Ledger, home core.Home, now time.Time) (core.LedgerStep, error) {
		return state.Advance(home, l.config.Issuer, l.publicKey, now)
	})
	l.report(ctx, "advance a ledger", work.ID, err)
	var actions sync.WaitGroup
	for _, action := range step.Actions {
		actions.Go(func() { l.report(ctx, "record an outcome", work.ID, l.perform(ctx, work, action)) })
	}
	actions.Wait()
}

type actionDetail struct{ Key, Kind, Input string }

func (l *Ledger) perform(ctx context.Context, work book.Work, action core.Action) error {
	var detail actionDetail
	if err := action.Detail.Decode(&detail); err != nil {
		return err
	}
	twin := flight{work, action.Kind}
	if detail.Key != "" {
		twin.action = "effect " + detail.Key
	}
	land, ok := l.worker.takeOff(twin)
	if !ok {
		return nil
	}
	ctx, span := actionSpan(ctx, work.ID, l.config.Issuer, action)
	defer span.End()
	var jws string
	err := recovering(func() (err error) {
		switch action.Kind {
		case "stop":
			l.changes.announce(work) // An executor that runs here is watching.
		case "sign":
			jws, err = sign(l.config.Signer, l.publicKey, detail.Input)
		default:
			err = l.reverse(ctx, work, action.Kind, detail)
		}
		return err
	})
	land()
	outcome := outcomeOf(action, jws, err)
	if outcome.Result == "failed" {
		l.report(ctx, action.Kind, work.ID, discreet(err))
	}
	return l.reply(ctx, work, outcome)
}

func (l *Ledger) reverse(ctx context.Context, work book.Work, action string, detail actionDetail) error {
	found, ok := l.reversers.Load(detail.Kind)
	if !ok {
		return silence(fmt.Sprintf("this process declares no effect %q", detail.Kind))
	}
	effect, err := l.book.LoadEffect(ctx, work, detail.Key)
	if err != nil {
		return err
	}
	switch action {
	case "undo":
		return found.(reverser).undo(ctx, effect)
	case "verify":
		return found.(reverser).verify(ctx, effect)
	}
	return silence("this SDK cannot perform the action")
}

func outcomeOf(action core.Action, jws string, err error) core.LedgerOutcome {
	outcome := core.LedgerOutcome{Ticket: action.Ticket, Result: "failed"}
	fee, charged := errors.AsType[Fee](err)
	switch {
	case err == nil:
		outcome.Result, outcome.Options = "done", textOption("jws", jws)
	case charged:
		outcome.Result, outcome.Options = "done", textOption("fee", string(fee))
	case errors.Is(err, ErrNotYet):
		outcome.Result = "not_yet"
	case errors.Is(err, ErrIrreversible):
		outcome.Result = "irreversible"
	default:
		outcome.Options = textOption("error", discreet(err).Error())
	}
	return outcome
}

func (l *Ledger) reply(ctx context.Context, work book.Work, outcome core.LedgerOutcome) error {
	return persist(ctx, outagePatience, func() error {
		_, err := l.apply(ctx, work, nil, func(state core.Ledger, home core.Home, now time.Time) (core.LedgerStep, error) {
			step, err := state.Reply(home, outcome, now)
			if errors.Is(err, ErrInvalidInput) || errors.Is(err, ErrTooLarge) {
				failed := core.LedgerOutcome{Ticket: outcome.Ticket, Result: "failed", Options: textOption("error", err.Error())}
				return state.Reply(home, failed, now)
			}
			return step, err
		})
		return err
	})
}
