package holdback

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/book"
)

// What an effect's handlers may answer, alone or wrapped.
var (
	// ErrNotApplied, from Apply, is a definite refusal by the downstream system. Any other error shows
	// nothing, and leaves the attempt in doubt until its lease ends.
	ErrNotApplied = errors.New("the effect was not applied")
	// ErrNotYet, from Undo, asks to be called again later.
	ErrNotYet = errors.New("the effect is not undone yet")
	// ErrIrreversible, from Undo, means that the effect stands. The receipt will say so.
	ErrIrreversible = errors.New("the effect cannot be undone")
)

// Fee, returned by Undo, means that the effect is undone and the supplier keeps an amount such as
// "25.00 USD".
type Fee string

func (f Fee) Error() string { return "undone, for a fee of " + string(f) }

// EffectConfig describes one kind of change to the world. A is its argument and R its result;
// both are stored as JSON. Each handler is given the effect's key, to pass downstream.
type EffectConfig[A, R any] struct {
	// Kind is at most 64 letters, digits and _.:- and is the same in every process.
	Kind string
	// Lease is the longest that Apply can be in flight. An attempt in doubt is not undone before then.
	Lease time.Duration
	// Idempotent means that Apply may be tried again at once under the same key.
	Idempotent bool
	// Apply makes the change. Its ctx ends with the lease, and not with the task: an attempt that
	// reports can be undone at once, while one that is cut short must be waited out.
	Apply func(ctx context.Context, key string, argument A) (R, error)
	// Undo reverses it. It must be safe to repeat, and for an effect that never landed; it should
	// block the key downstream. The result is nil unless Apply reported one. Its ctx ends after the
	// lease or a minute, whichever is longer.
	Undo func(ctx context.Context, key string, argument A, result *R) error
	// Verify, which is optional, reads back whether the effect is gone.
	Verify func(ctx context.Context, key string, argument A) (undone bool, err error)
}

// Effect is a change to the world that the ledger can undo.
type Effect[A, R any] struct {
	ledger *Ledger
	config EffectConfig[A, R]
	name   string
}

// reverser is an [Effect], whatever its types.
type reverser interface {
	undo(context.Context, book.EffectRow) error
	verify(context.Context, book.EffectRow) error
}

// NewEffect declares a kind of effect. Like [net/http.Handle], it panics if the declaration is
// incomplete or the kind is taken.
func NewEffect[A, R any](ledger *Ledger, config EffectConfig[A, R]) *Effect[A, R] {
	if config.Kind == "" || config.Lease < time.Millisecond || config.Apply == nil || config.Undo == nil {
		panic("holdback: an effect needs a Kind, a Lease of a millisecond or more, Apply and Undo")
	}
	return declare(ledger, config)
}

func declare[A, R any](ledger *Ledger, config EffectConfig[A, R]) *Effect[A, R] {
	effect := &Effect[A, R]{ledger: ledger, config: config}
	if _, taken := ledger.reversers.LoadOrStore(config.Kind, reverser(effect)); taken {
		panic(fmt.Sprintf("holdback: the effect %q is declared twice", config.Kind))
	}
	return effect
}

// Named tells several effects of one kind apart within one task.
func (e *Effect[A, R]) Named(name string) *Effect[A, R] {
	return &Effect[A, R]{e.ledger, e.config, name}
}

// workKey finds, in an executor's context, the work that it does for one ledger.
type workKey struct{ ledger *Ledger }

// Apply saves the intent, makes the change and records it. ctx must come from an executor served by
// [Ledger.NewHandler]. Once the work is revoked, Apply fails with [ErrFenced]. A repeat of an effect
// that committed gives its recorded result. A commit that will be undone, because it came after the
// fence or after its lease, is a failure too.
func (e *Effect[A, R]) Apply(ctx context.Context, argument A) (result R, err error) {
	work, ok := ctx.Value(workKey{e.ledger}).(book.Work)
	if !ok {
		return result, refuse(ErrNotAllowed, "the effect %q needs the context of an executor that its ledger serves", e.config.Kind)
	}
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	ctx, span := startSpan(context.WithoutCancel(ctx), "holdback.effect",
		attribute.String("holdback.id", work.ID), attribute.String("holdback.kind", e.config.Kind))
	defer span.End()
	// The lease is counted from before it is saved, so it ends here no later than in the ledger.
	leased, cancel := context.WithTimeout(ctx, e.config.Lease)
	defer cancel()
	effect, action, err := e.begin(leased, work, argument)
	if err != nil {
		return result, err
	}
	if action.Kind == "replay" {
		if effect, err = e.ledger.book.LoadEffect(ctx, work, effect.Key); err != nil {
			return result, err
		}
		return result, json.Unmarshal([]byte(cmp.Or(effect.Result, "null")), &result)
	}
	if leased.Err() != nil {
		err = fmt.Errorf("%w: the lease ended while the intent was being saved", ErrNotApplied)
	} else {
		result, err = e.config.Apply(leased, effect.Key, argument)
	}
	switch {
	case err == nil:
		// It has committed, even if its result cannot be written.
		effect.Result, err = canonical(result)
		effect.Result = cmp.Or(effect.Result, "null")
		return result, errors.Join(err, e.report(ctx, work, action, &effect))
	case errors.Is(err, ErrNotApplied):
		return result, errors.Join(err, e.report(ctx, work, action, nil))
	}
	return result, err
}

func (e *Effect[A, R]) begin(ctx context.Context, work book.Work, argument A) (effect book.EffectRow, action core.Action, err error) {
	effect.Kind = e.config.Kind
	if effect.Arguments, err = canonical(argument); err != nil {
		return effect, action, err
	}
	intent := core.Intent{Kind: effect.Kind, Name: e.name, Arguments: effect.Arguments, Lease: e.config.Lease}
	intent.Options, err = canonical(options{"idempotent": e.config.Idempotent, "verifiable": e.config.Verify != nil})
	if err != nil {
		return effect, action, err
	}
	_, err = e.ledger.apply(ctx, work, &effect, func(state core.Ledger, home core.Home, now time.Time) (core.LedgerStep, error) {
		step, err := state.Begin(home, intent, now)
		if err != nil {
			return step, err
		}
		var detail actionDetail
		action = step.Actions[0]
		err = action.Detail.Decode(&detail)
		effect.Key = detail.Key
		return step, err
	})
	return effect, action, err
}

// report records that an attempt committed or, with nil, that it was refused. It fails if the commit
// is not to stand.
func (e *Effect[A, R]) report(ctx context.Context, work book.Work, attempt core.Action, committed *book.EffectRow) error {
	var step core.LedgerStep
	err := persist(ctx, reportPatience, func() (err error) {
		step, err = e.ledger.apply(ctx, work, committed, func(state core.Ledger, home core.Home, now time.Time) (core.LedgerStep, error) {
			return state.Report(home, attempt.Ticket, committed != nil, now)
		})
		return err
	})
	switch {
	case err != nil || committed == nil:
		return err
	case step.View.Fenced:
		return refuse(ErrFenced, "the delegator has taken this work back, so %s will be undone", e.config.Kind)
	case step.Decision == "late":
		return refuse(ErrNotAllowed, "%s committed after its lease ended, so it will be undone", e.config.Kind)
	}
	return nil
}

// bounded keeps a handler that hangs from blocking its own retry for good.
func (e *Effect[A, R]) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, max(e.config.Lease, time.Minute))
}

func (e *Effect[A, R]) undo(ctx context.Context, effect book.EffectRow) error {
	var argument A
	var result *R
	if err := json.Unmarshal([]byte(effect.Arguments), &argument); err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(cmp.Or(effect.Result, "null")), &result); err != nil {
		return err
	}
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	return e.config.Undo(ctx, effect.Key, argument, result)
}

func (e *Effect[A, R]) verify(ctx context.Context, effect book.EffectRow) error {
	if e.config.Verify == nil {
		return silence(fmt.Sprintf("the effect %q no longer has a Verify", e.config.Kind))
	}
	var argument A
	if err := json.Unmarshal([]byte(effect.Arguments), &argument); err != nil {
		return err
	}
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	undone, err := e.config.Verify(ctx, effect.Key, argument)
	if err == nil && !undone {
		return ErrNotYet
	}
	return err
}
