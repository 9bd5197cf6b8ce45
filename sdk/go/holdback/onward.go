package holdback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"holdback.invalid/holdback.git/sdk/go/core"
)

const (
	// Every SDK spells these two alike, so that any replica can undo or accept what another delegated.
	onwardKind      = "delegation"
	onwardKeyPrefix = "onward:"
	// Longer than the gate waits for a send's outcome.
	onwardLease = 3 * time.Minute
	quickUndo   = 5 * time.Second
)

// Onward delegates to the next supplier in a chain, as an effect of this supplier's own work.
// Taking that work back revokes the child, and its receipt waits until the child has closed.
//
// The child settles manually, because paying for it would make it impossible to undo. Nobody tells
// a supplier that its own work was accepted, so the child is accepted once the parent has stood
// for a while. That is read from the two stores and never remembered, so a crash cannot lose it.
type Onward struct {
	effect      Effect[onwardSummary, string]
	gate        *Gate
	acceptAfter time.Duration
}

// onwardSummary is the effect's argument. The gate's store has the request itself.
type onwardSummary struct {
	Supplier string `json:"supplier"`
	Hold     string `json:"hold"`
	Request  string `json:"request"`
}

// Onward declares the effect of delegating further through gate. Run both workers. It panics if it
// is called twice.
//
// A child can be undone until its parent has stood completed for acceptAfter, or with zero for an
// hour. It is then paid for, and a later request to undo the parent gets a "partial" receipt.
func (l *Ledger) Onward(gate *Gate, acceptAfter time.Duration) *Onward {
	o := &Onward{gate: gate, acceptAfter: cmp.Or(acceptAfter, time.Hour)}
	o.effect = *declare(l, EffectConfig[onwardSummary, string]{
		Kind: onwardKind, Lease: onwardLease, Idempotent: true, Undo: o.undo,
	})
	l.onward.Store(o)
	return o
}

// Named tells several children of one task apart.
func (o *Onward) Named(name string) *Onward {
	return &Onward{*o.effect.Named(name), o.gate, o.acceptAfter}
}

// Delegate is [Supplier.Delegate] as an effect, with a ctx as for [Effect.Apply]. The ledger chooses
// the terms' Key, Settle and Supersedes.
func (o *Onward) Delegate(ctx context.Context, supplier *Supplier, message *a2a.Message, terms Terms) (*Delegation, error) {
	if terms.Key != "" || terms.Settle != "" || terms.Supersedes != "" {
		return nil, refuse(ErrInvalidInput, "the ledger chooses an onward delegation's Key, Settle and Supersedes")
	}
	if supplier.gate != o.gate {
		return nil, refuse(ErrInvalidInput, "the supplier was connected by another gate than Ledger.Onward's")
	}
	summary, err := summarize(supplier, message, terms)
	if err != nil {
		return nil, err
	}
	send := o.effect
	send.config.Apply = func(ctx context.Context, key string, _ onwardSummary) (string, error) {
		terms.Key, terms.Settle = onwardKeyPrefix+key, "manual"
		child, err := supplier.Delegate(ctx, message, terms)
		if isRefusal(err) {
			return "", fmt.Errorf("%w: %w", ErrNotApplied, err)
		} else if err != nil {
			return "", err
		}
		return child.id, nil
	}
	id, err := send.Apply(ctx, summary)
	if err != nil {
		return nil, err
	}
	return &Delegation{o.gate, id}, nil
}

func summarize(supplier *Supplier, message *a2a.Message, terms Terms) (summary onwardSummary, err error) {
	request, err := storedRequest(message)
	if err != nil {
		return summary, err
	}
	amount, err := core.ParseMoney(terms.Hold)
	if err != nil {
		return summary, err
	}
	hold, err := core.FormatMoney(amount)
	return onwardSummary{supplier.Name(), hold, digest(request)}, err
}

func (o *Onward) undo(ctx context.Context, key string, _ onwardSummary, _ *string) error {
	child, err := o.gate.Find(ctx, onwardKeyPrefix+key)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	// A child that has been paid for refuses.
	if err := child.Revoke(ctx, "the work that it was part of was taken back"); err != nil && !errors.Is(err, ErrNotAllowed) {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, quickUndo)
	defer cancel()
	view, err := child.Settled(waiting)
	if err == nil {
		err = checkUndone(ctx, child, view)
	}
	switch {
	case errors.Is(err, ErrCompensationUnconfirmed):
		return ErrNotYet
	case errors.Is(err, ErrNotAllowed):
		return ErrIrreversible
	}
	return err
}

// checkUndone fails unless nothing stands, which is when the component would let the work be
// ordered again.
func checkUndone(ctx context.Context, child *Delegation, view View) error {
	var detail struct{ Endpoint, Class, Key string }
	if err := view.Detail.Decode(&detail); err != nil {
		return err
	}
	// The attempt is never opened, so it needs neither keys nor a route.
	again, err := canonical(options{
		"key": detail.Key, "supersedes": view.ID, "payload_digest": view.ID, "exemption": "shared_coordinator",
	})
	if err != nil {
		return err
	}
	_, err = query(ctx, child, func(state core.Gate, _ time.Time) (bool, error) {
		return core.Claim(state, core.Terms{
			Protocol: protocolA2A, Endpoint: detail.Endpoint, Delegator: view.Delegator, Supplier: view.Supplier,
			Class: detail.Class, Currency: view.Currency, Options: again,
		})
	})
	return err
}

// acceptStanding pays for each completed child whose parent has stood for long enough.
func (o *Onward) acceptStanding(ctx context.Context) error {
	ledger := o.effect.ledger
	before := ledger.now().Add(-o.acceptAfter)
	children, err := o.gate.book.CompletedChildren(ctx, o.gate.delegator, before)
	for _, child := range children {
		stands, err := ledger.book.HasStood(ctx, strings.TrimPrefix(child.Key, onwardKeyPrefix), before)
		if stands {
			err = acceptUnlessRevoked(ctx, &Delegation{o.gate, child.ID})
		}
		ledger.report(ctx, "accept a delegation", child.ID, err)
	}
	return err
}

func acceptUnlessRevoked(ctx context.Context, child *Delegation) error {
	view, err := child.View(ctx)
	var detail struct{ Undo any }
	if err := errors.Join(err, view.Detail.Decode(&detail)); err != nil || detail.Undo != nil {
		return err
	}
	return child.Accept(ctx, "")
}
