package holdback

import (
	"context"
	"crypto"
	"errors"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

// RaiseTo raises the hold to a new total. If that needs approval, it stays as it is until then.
func (d *Delegation) RaiseTo(ctx context.Context, amount string, why Attribution) error {
	return d.gate.run(ctx, "raise", why.and(object{"id": d.id, "hold": amount}), nil)
}

// Accept pays for a completed or gone task: an amount such as "900.00 USD", or with none, its price
// or else the hold.
func (d *Delegation) Accept(ctx context.Context, amount string) error {
	return d.AcceptWith(ctx, amount, AcceptOptions{})
}

// AcceptOptions are for [Delegation.AcceptWith].
type AcceptOptions struct {
	// Over allows an amount above the hold.
	Over bool
	// Reference is the supplier's own.
	Reference string
}

// AcceptWith is [Delegation.Accept] with options.
func (d *Delegation) AcceptWith(ctx context.Context, amount string, options AcceptOptions) error {
	return d.gate.run(ctx, "accept", object{
		"id": d.id, "amount": host.Optional(amount), "over": options.Over, "reference": host.Optional(options.Reference),
	}, nil)
}

// Approve signs for the amount that awaits approval in the view that the approver has seen. If
// another does now, it fails with [ErrChanged]. By is required, and cannot be the work's Actor.
func (d *Delegation) Approve(ctx context.Context, signer crypto.Signer, seen View, who Attribution) error {
	return d.decide(ctx, "approve", signer, seen, who)
}

// Deny is the opposite of [Delegation.Approve]. Work that was never sent closes, and a raise leaves
// the hold as it was.
func (d *Delegation) Deny(ctx context.Context, signer crypto.Signer, seen View, who Attribution) error {
	return d.decide(ctx, "deny", signer, seen, who)
}

func (d *Delegation) decide(ctx context.Context, command string, signer crypto.Signer, seen View, who Attribution) error {
	var detail struct{ Approval struct{ Amount int64 } }
	detail.Approval.Amount = seen.Amount
	if err := d.detailOf(seen, &detail); err != nil {
		return err
	}
	amount, err := core.FormatMoney(core.Money{MinorUnits: detail.Approval.Amount, Currency: seen.Currency})
	if err != nil {
		return err
	}
	return d.sign(ctx, command, signer, object{"by": who.By, "reason": host.Optional(who.Reason), "amount": amount})
}

// Correction states what closed work really cost in all. Every field is required.
type Correction struct {
	// Total is written as "1180.00 USD".
	Total      string
	By, Reason string
}

// Correct signs a correction with an oversight key, which ends a dispute. If the journal has had an
// entry for the delegation since the view that the signer has seen, it fails with [ErrChanged].
func (d *Delegation) Correct(ctx context.Context, signer crypto.Signer, seen View, correction Correction) error {
	var detail struct {
		LastEntry uint32 `json:"last_entry"`
	}
	if err := d.detailOf(seen, &detail); err != nil {
		return err
	}
	return d.sign(ctx, "correct", signer, object{
		"total": correction.Total, "by": correction.By, "reason": correction.Reason, "last_entry": detail.LastEntry,
	})
}

func (d *Delegation) detailOf(seen View, into any) error {
	if seen.ID != d.id {
		return refuse(ErrInvalidInput, "the view is not of the delegation %q", d.id)
	}
	return seen.Detail.Decode(into)
}

// Acknowledge says that a person has seen an overrun or another flag, so that it needs none. By is
// required.
func (d *Delegation) Acknowledge(ctx context.Context, who Attribution) error {
	return d.gate.run(ctx, "acknowledge", object{"id": d.id, "by": who.By, "reason": host.Optional(who.Reason)}, nil)
}

// ReturnOptions are for [Delegation.TakeBack].
type ReturnOptions struct {
	// FeeCap is the most that the supplier may keep. The default is that of the delegation's terms.
	FeeCap string
	// By goes in the journal.
	By string
}

// TakeBack returns work that was paid for. Nothing is credited until evidence shows that it is
// undone. While a return is open, this gives that one.
func (d *Delegation) TakeBack(ctx context.Context, reason string, options ReturnOptions) (*Return, error) {
	arguments := object{"id": d.id, "reason": reason, "fee_cap": host.Optional(options.FeeCap), "by": host.Optional(options.By)}
	if err := d.gate.run(ctx, "take_back", arguments, nil); err != nil {
		return nil, err
	}
	return &Return{d}, nil
}

// Return is a handle on a delegation's latest return. Rule on it, or retry it, through the delegation.
type Return struct{ delegation *Delegation }

// ReturnView is a return at one moment. Its amounts are in minor units of the delegation's currency.
type ReturnView struct {
	Obligation core.Obligation
	// Amount is what the work had cost when the return opened.
	Amount, Credited int64
	// Reason and Basis are as a [View]'s, and are empty until it closes.
	Reason, Basis string
}

// View reads the return as it is now.
func (r *Return) View(ctx context.Context) (ReturnView, error) {
	return returnIn(r.delegation.View(ctx))
}

// Settled waits until the return has closed. If ctx ends first, it gives the last view and an error
// that is both [ErrCompensationUnconfirmed] and ctx's, and nothing is credited.
func (r *Return) Settled(ctx context.Context) (ReturnView, error) {
	return returnIn(r.delegation.awaitClose(ctx, "returned"))
}

func returnIn(view View, err error) (ReturnView, error) {
	var detail struct{ Return ReturnView }
	if unread := view.Detail.Decode(&detail); unread != nil {
		err = errors.Join(err, unread)
	}
	return detail.Return, err
}
