package holdback

import (
	"cmp"
	"context"
	"crypto"
	"encoding/json"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// View is a delegation at one moment.
type View = core.View

// Delegation is a handle on one piece of delegated work. The store holds all of its state.
type Delegation struct {
	gate *Gate
	id   string
}

// ID is the delegation's id, which is also the idempotency key of its send.
func (d *Delegation) ID() string { return d.id }

// query asks the component about the stored state.
func query[T any](ctx context.Context, d *Delegation, ask func(core.Gate, time.Time) (T, error)) (none T, err error) {
	row, err := d.gate.book.LoadDelegation(ctx, d.id)
	if err != nil {
		return none, err
	}
	return ask(row.State, d.gate.now())
}

// View reads the delegation as it is now.
func (d *Delegation) View(ctx context.Context) (View, error) { return query(ctx, d, core.Gate.Inspect) }

// Explain says what would close the obligation, a sentence for each way.
func (d *Delegation) Explain(ctx context.Context) ([]string, error) {
	return query(ctx, d, core.Gate.Explain)
}

// Timeline says when each layer of stopping took effect. What was not observed is null.
func (d *Delegation) Timeline(ctx context.Context) (core.Detail, error) {
	row, err := query(ctx, d, func(state core.Gate, _ time.Time) (string, error) { return state.TimelineRow() })
	return core.Detail(row), err
}

// Records gives the audit trail, oldest first.
func (d *Delegation) Records(ctx context.Context) ([]AuditRecord, error) {
	lines, err := d.gate.book.LoadRecords(ctx, d.id)
	records := make([]AuditRecord, len(lines))
	for i, line := range lines {
		if json.Unmarshal([]byte(line), &records[i]) != nil {
			return nil, refuse(ErrCorruptState, "record %d of delegation %q is not JSON", i+1, d.id)
		}
		records[i].Line = line
	}
	return records, err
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
	draft := core.Ruling{By: ruling.By, Verdict: ruling.Verdict, Amount: amount, Reason: ruling.Reason}
	input, err := query(ctx, d, func(state core.Gate, now time.Time) (string, error) {
		return state.DraftRuling(draft, key, now)
	})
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

// Pins are the JWKS whose evidence counts: the supplier's Keys, and Oversight's. An empty one is
// left as it is.
type Pins struct{ Keys, Oversight string }

// Rekey replaces the keys that are pinned in the delegation.
func (d *Delegation) Rekey(ctx context.Context, pins Pins) error {
	supplier, err := parseKeys(pins.Keys)
	if err != nil {
		return err
	}
	oversight, err := parseKeys(pins.Oversight)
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
	if message != nil && view.TaskID != "" {
		referring := *message
		referring.ReferenceTasks = append(slices.Clone(message.ReferenceTasks), a2a.TaskID(view.TaskID))
		message = &referring
	}
	terms.Context = cmp.Or(terms.Context, route.Context)
	return supplier.Delegate(ctx, message, terms)
}
