package holdback

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

// What an effect's handlers may answer, alone or wrapped.
var (
	// ErrNotApplied, from Apply or a recipe's Call, is a definite refusal by the downstream system.
	// Any other error shows nothing, and leaves the attempt in doubt until its lease ends.
	ErrNotApplied = errors.New("the effect was not applied")
	// ErrNotYet, from Undo, asks to be called again later.
	ErrNotYet = errors.New("the effect is not undone yet")
	// ErrIrreversible, from Undo, means that the effect stands. The receipt will say so.
	ErrIrreversible = errors.New("the effect cannot be undone")
)

// Fee, returned by an effect's Undo or a recipe's Verify, means undone, and that the supplier keeps
// an amount such as "25.00 USD".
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
	// lease or five minutes, whichever is longer.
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

// NewEffect declares a kind of effect. Like [net/http.Handle], it panics if the declaration is
// incomplete or the kind is taken.
func NewEffect[A, R any](ledger *Ledger, config EffectConfig[A, R]) *Effect[A, R] {
	if config.Kind == "" || config.Lease < time.Millisecond || config.Apply == nil || config.Undo == nil {
		panic("holdback: an effect needs a Kind, a Lease of a millisecond or more, Apply and Undo")
	}
	effect := &Effect[A, R]{ledger: ledger, config: config}
	ledger.declare(config.Kind, effect.reverse)
	return effect
}

func (l *Ledger) declare(kind string, reverse host.HandlerFunc) {
	if _, taken := l.reversers.LoadOrStore(kind, reverse); taken {
		panic(fmt.Sprintf("holdback: the effect %q is declared twice", kind))
	}
}

// Named tells several effects of one kind apart within one task.
func (e *Effect[A, R]) Named(name string) *Effect[A, R] {
	return &Effect[A, R]{e.ledger, e.config, name}
}

// Apply saves the intent, makes the change and records it. ctx must come from an executor served by
// [Ledger.NewHandler], from a guarded tool, or from [Work.Scope]. Once the work is revoked, Apply
// fails with [ErrFenced]. A repeat of an effect that committed gives its recorded result. A commit
// that will be undone, because it came after the fence or after its lease, is a failure too.
func (e *Effect[A, R]) Apply(ctx context.Context, argument A) (result R, _ error) {
	work, err := e.ledger.workIn(ctx)
	if err != nil {
		return result, err
	}
	arguments, err := jsonText(argument)
	if err != nil {
		return result, err
	}
	var hasRun bool
	var failure error
	apply := func(ctx context.Context, call host.Handler) (object, error) {
		hasRun = true
		if result, failure = e.config.Apply(ctx, call.Key, argument); errors.Is(failure, ErrNotApplied) {
			return object{"not_applied": object{}}, nil
		}
		return returned(result), failure
	}
	var reply struct{ Result string }
	err = e.ledger.host.Run(ctx, host.Request{Apply: apply, Command: supplierCommand("effect", object{
		"work": work, "kind": e.config.Kind, "name": host.Optional(e.name), "arguments": arguments,
		"lease": e.config.Lease.Milliseconds(), "idempotent": e.config.Idempotent, "verifiable": e.config.Verify != nil,
	})}, &reply)
	switch {
	case err == nil && !hasRun:
		return result, json.Unmarshal([]byte(reply.Result), &result)
	case errors.Is(err, errNotApplied) && !hasRun:
		return result, errors.Join(fmt.Errorf("%w: %w", ErrNotApplied, err), context.Cause(ctx))
	case errors.Is(err, errNotApplied) || errors.Is(err, errHandlerFailed):
		return result, cmp.Or(failure, err)
	}
	return result, errors.Join(failure, err)
}

// The engine's codes for an attempt that did not commit. The handler's own error says more.
var errNotApplied, errHandlerFailed = &Error{Code: "not_applied"}, &Error{Code: "callback_failed"}

// returned has no value if it cannot be written as JSON.
func returned(value any) object {
	if text, err := jsonText(value); err == nil {
		return object{"returned": object{"value": text}}
	}
	return object{"returned": object{}}
}

func undeclared(context.Context, host.Handler) (object, error) {
	return object{"undeclared": object{}}, nil
}

func (l *Ledger) reverse(ctx context.Context, call host.Handler) (object, error) {
	if reverse, declared := l.reversers.Load(call.Kind); declared {
		return reverse.(host.HandlerFunc)(ctx, call)
	}
	return undeclared(ctx, call)
}

func (e *Effect[A, R]) reverse(ctx context.Context, call host.Handler) (object, error) {
	var argument A
	var result *R
	err := errors.Join(json.Unmarshal([]byte(call.Arguments), &argument), json.Unmarshal([]byte(cmp.Or(call.Result, "null")), &result))
	if err != nil {
		return nil, err
	}
	var value any
	switch {
	case call.Role == "undo":
		err = e.config.Undo(ctx, call.Key, argument, result)
	case e.config.Verify != nil:
		value, err = e.config.Verify(ctx, call.Key, argument)
	default:
		return undeclared(ctx, call)
	}
	switch fee, isFee := errors.AsType[Fee](err); {
	case isFee:
		return object{"fee": object{"amount": string(fee)}}, nil
	case errors.Is(err, ErrNotYet):
		return object{"not_yet": object{}}, nil
	case errors.Is(err, ErrIrreversible):
		return object{"irreversible": object{}}, nil
	}
	return returned(value), err
}
