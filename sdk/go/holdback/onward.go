package holdback

import (
	"cmp"
	"context"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

// Onward delegates to the next supplier in a chain, as an effect of this supplier's own work.
// Taking that work back revokes the child, and its receipt waits until the child has closed.
//
// The child settles manually, so that its money stays held while it may be undone. Nobody tells
// a supplier that its own work was accepted, so the child is accepted once the parent has stood
// for a while. That is read from the two stores and never remembered, so a crash cannot lose it.
type Onward struct {
	ledger *Ledger
	gate   *Gate
	name   string
}

// Onward declares the effect of delegating further through gate. Run both workers. It panics if it
// is called twice.
//
// A child stays held until its parent has stood completed for acceptAfter, or with zero for an
// hour. It is then paid for, and a later request to undo the parent returns it.
func (l *Ledger) Onward(gate *Gate, acceptAfter time.Duration) *Onward {
	l.declare("delegation", undeclared) // The engine undoes this kind itself, so no Effect may have it.
	l.host.Gate.Store(gate.host)
	l.host.Configure("ledger", l.settings(cmp.Or(acceptAfter, time.Hour)))
	return &Onward{ledger: l, gate: gate}
}

// Named tells several children of one task apart.
func (o *Onward) Named(name string) *Onward { return &Onward{o.ledger, o.gate, name} }

// Delegate is [Supplier.Delegate] as an effect, with a ctx as for [Effect.Apply]. The ledger chooses
// the terms' Key, Settle and Supersedes, and revokes the child with its parent, not by RevokeOnStop.
func (o *Onward) Delegate(ctx context.Context, supplier *Supplier, message *a2a.Message, terms Terms) (*Delegation, error) {
	return o.delegate(ctx, supplier, message, terms)
}

// Call is [Supplier.Call] as an effect, in the same way.
func (o *Onward) Call(ctx context.Context, supplier *Supplier, tool string, arguments any, terms Terms) (*Delegation, error) {
	return o.delegate(ctx, supplier, toolCall{tool, arguments}, terms)
}

func (o *Onward) delegate(ctx context.Context, supplier *Supplier, message any, terms Terms) (*Delegation, error) {
	if supplier.gate != o.gate {
		return nil, refuse(ErrInvalidInput, "the supplier was connected by another gate than Ledger.Onward's")
	}
	work, err := o.ledger.workIn(ctx)
	if err != nil {
		return nil, err
	}
	child, err := supplier.work(message, terms, "")
	if err != nil {
		return nil, err
	}
	command := supplierCommand("delegate", object{"work": work, "name": host.Optional(o.name), "child": child})
	var reply struct{ Child string }
	if err := o.ledger.host.Run(ctx, host.Request{Command: command, Credentials: supplier.credentials}, &reply); err != nil {
		return nil, err
	}
	return o.gate.delegation(reply.Child), nil
}
