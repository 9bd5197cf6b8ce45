package holdback

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// How often a waiting caller looks for what another process saved.
const watchInterval = 250 * time.Millisecond

// View is a delegation at one moment.
type View = core.View

// Delegation is a handle on one piece of delegated work. The store holds all of its state.
type Delegation struct {
	gate *Gate
	id   string
}

// ID is the delegation's id, which is also the idempotency key of its send.
func (d *Delegation) ID() string { return d.id }

// View reads the delegation as it is now.
func (d *Delegation) View(ctx context.Context) (View, error) {
	row, err := d.gate.store.LoadDelegation(ctx, d.id)
	if err != nil {
		return View{}, err
	}
	return row.State.Inspect(d.gate.now())
}

// Records gives the audit trail, a line of JSON for each record.
func (d *Delegation) Records(ctx context.Context) ([]string, error) {
	return d.gate.store.LoadRecords(ctx, d.id)
}

func (d *Delegation) record(ctx context.Context, call event) error {
	_, err := d.gate.apply(ctx, d.id, call)
	return err
}

// Revoke takes the work back. The worker cancels the task and asks for a receipt; until one
// comes, the hold stays. The reason, which may be empty, goes in the audit trail.
func (d *Delegation) Revoke(ctx context.Context, reason string) error {
	return d.record(ctx, func(state core.Gate, now time.Time) (core.Step, error) {
		return state.Revoke(textOption("reason", reason), now)
	})
}

// Accept pays for a completed or gone task: an amount such as "900.00 USD", or with none, the hold.
func (d *Delegation) Accept(ctx context.Context, amount string) error {
	paid, err := d.partOfHold(ctx, amount)
	if err != nil {
		return err
	}
	return d.record(ctx, func(state core.Gate, now time.Time) (core.Step, error) {
		return state.Accept(paid, now)
	})
}

func (d *Delegation) partOfHold(ctx context.Context, amount string) (*int64, error) {
	if amount == "" {
		return nil, nil
	}
	view, err := d.View(ctx)
	if err != nil {
		return nil, err
	}
	part, err := minorUnits(amount, view.Currency)
	return &part, err
}

// Present takes a receipt or a ruling that came some other way, as a compact JWS.
func (d *Delegation) Present(ctx context.Context, jws string) error {
	return d.record(ctx, func(state core.Gate, now time.Time) (core.Step, error) {
		return state.Present(jws, now)
	})
}

// Ruling is oversight's decision on an obligation that evidence cannot close.
type Ruling struct {
	// Verdict is "write_off", "undone" or "keep".
	Verdict string
	// By is who rules, and Reason why. Both are required.
	By, Reason string
	// Amount is what is written off or kept, such as "300.00 USD". The default is all of the hold.
	Amount string
}

// Rule signs a ruling with an oversight key, and presents it.
func (d *Delegation) Rule(ctx context.Context, signer crypto.Signer, ruling Ruling) error {
	key, err := publicJWK(signer)
	if err != nil {
		return err
	}
	amount, err := d.partOfHold(ctx, ruling.Amount)
	if err != nil {
		return err
	}
	row, err := d.gate.store.LoadDelegation(ctx, d.id)
	if err != nil {
		return err
	}
	draft := core.Ruling{By: ruling.By, Verdict: ruling.Verdict, Amount: amount, Reason: ruling.Reason}
	input, err := row.State.DraftRuling(draft, key, d.gate.now())
	if err != nil {
		return err
	}
	jws, err := sign(signer, key, input)
	if err != nil {
		return err
	}
	return d.Present(ctx, jws)
}

// Retry forgets the backoff, so that whatever is owed is due at once.
func (d *Delegation) Retry(ctx context.Context) error {
	return d.record(ctx, core.Gate.Retry)
}

// Keys are the JWKS whose evidence counts. An empty one is left as it is.
type Keys struct{ Supplier, Oversight string }

// Rekey replaces the keys that are pinned in the delegation.
func (d *Delegation) Rekey(ctx context.Context, keys Keys) error {
	supplier, err := parseKeys(keys.Supplier)
	if err != nil {
		return err
	}
	oversight, err := parseKeys(keys.Oversight)
	if err != nil {
		return err
	}
	text, err := canonical(options{}.set("supplier_keys", supplier).set("oversight_keys", oversight))
	if err != nil {
		return err
	}
	return d.record(ctx, func(state core.Gate, now time.Time) (core.Step, error) {
		return state.Rekey(text, now)
	})
}

// Answer replies to a task that asked for input. The message is sent once, and is not stored: if
// the supplier does not take it, Answer fails and may be called again.
func (d *Delegation) Answer(ctx context.Context, message *a2a.Message) error {
	request, err := storedRequest(message)
	if err != nil {
		return err
	}
	step, err := d.gate.apply(ctx, d.id, core.Gate.Answer)
	if err != nil {
		return err
	}
	return d.gate.send(ctx, outgoing{step: step, request: request})
}

// FollowUp delegates new work to the same supplier, in the same A2A context. The gate must be
// connected to that supplier.
func (d *Delegation) FollowUp(ctx context.Context, message *a2a.Message, terms Terms) (*Delegation, error) {
	view, err := d.View(ctx)
	if err != nil {
		return nil, err
	}
	route := routeOf(view)
	supplier := d.gate.keyring.connected(route.Peer)
	if supplier == nil {
		return nil, refuse(ErrNotAllowed, "connect to %q before following up", view.Supplier)
	}
	if message != nil {
		inContext := *message
		inContext.ContextID = route.Context
		message = &inContext
	}
	return supplier.Delegate(ctx, message, terms)
}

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

// await waits for a view that is ready, through any outage of the store. It gives the last state
// that it read, and reads once even if ctx has ended.
func (d *Delegation) await(ctx context.Context, interval time.Duration, ready func(View) bool) (state core.Gate, view View, err error) {
	done := false
	d.gate.changes.await(ctx, d.id, interval, func() bool {
		reading, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestSleep)
		defer cancel()
		var row DelegationRow
		if row, err = d.gate.store.LoadDelegation(reading, d.id); err == nil {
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
	_, stored, err := d.gate.store.LoadPayload(ctx, d.id)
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
