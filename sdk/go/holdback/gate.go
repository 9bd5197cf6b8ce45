package holdback

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// GateConfig describes a buyer. Only Delegator is required.
type GateConfig struct {
	// Delegator is the buyer's name, to which suppliers address their receipts.
	Delegator string
	// Oversight is the JWKS whose rulings count. Work for a supplier that does not speak the
	// extension needs one, since only a ruling could end its undo.
	Oversight string
	// Credentials serves any supplier that this Gate has not connected to with credentials, as
	// after a restart.
	Credentials func(context.Context, Peer) (Credentials, error)
	// Push, if set, asks suppliers that can to push their updates to [Gate.PushHandler].
	Push *Push
	// HTTPClient makes every request. Redirects are never followed.
	HTTPClient *http.Client
	// Clock defaults to [time.Now].
	Clock func() time.Time
	// OnRecord is called for each audit record, after it is saved. Its panic harms nothing.
	OnRecord func(core.Record)
	// Logger hears of failures in the background, such as a damaged blob.
	Logger *slog.Logger
}

// Gate is a buyer's side: it holds money while delegated work may stand.
type Gate struct {
	*host
	store       GateStore
	delegator   string
	oversight   *keySet
	credentials func(context.Context, Peer) (Credentials, error)
	push        *Push
	http        http.Client
	keyring     keyring
	sends       sends
}

// NewGate makes a gate on a store, which stays the caller's to close.
func NewGate(store GateStore, config GateConfig) (*Gate, error) {
	if config.Delegator == "" {
		return nil, refuse(ErrInvalidInput, "GateConfig.Delegator is required")
	}
	oversight, err := parseKeys(config.Oversight)
	if err != nil {
		return nil, err
	}
	if err := config.Push.validate(); err != nil {
		return nil, err
	}
	return &Gate{
		host:        newHost(config.Clock, config.Logger, config.OnRecord),
		store:       store,
		delegator:   config.Delegator,
		oversight:   oversight,
		credentials: config.Credentials,
		push:        config.Push,
		http:        withoutRedirects(config.HTTPClient),
		keyring:     keyring{suppliers: map[Peer]*Supplier{}, senders: map[string]Credentials{}},
	}, nil
}

// SetBudget creates a budget or changes its limit, which is written as "50000.00 USD".
func (g *Gate) SetBudget(ctx context.Context, name, limit string) error {
	amount, err := core.ParseMoney(limit)
	if err != nil {
		return err
	}
	return g.store.SetBudget(ctx, name, amount)
}

// Budget gives a budget's limit and totals.
func (g *Gate) Budget(ctx context.Context, name string) (Budget, error) {
	return g.store.LoadBudget(ctx, name)
}

// Get finds a delegation by its id, or fails with [ErrNotFound].
func (g *Gate) Get(ctx context.Context, id string) (*Delegation, error) {
	delegation := &Delegation{g, id}
	view, err := delegation.View(ctx)
	if err != nil {
		return nil, err
	}
	if view.Delegator != g.delegator {
		return nil, refuse(ErrNotFound, "the delegation %q is another delegator's", id)
	}
	return delegation, nil
}

// Find finds the delegation that a business key names, or fails with [ErrNotFound].
func (g *Gate) Find(ctx context.Context, key string) (*Delegation, error) {
	row, err := g.store.LoadDelegationByKey(ctx, g.delegator, key)
	if err != nil {
		return nil, err
	}
	return &Delegation{g, row.ID}, nil
}

// RevokeIdentity stops trusting a supplier: it gets no new work, each of its open delegations in
// the store owes an undo, and its receipts no longer count. It gives their ids. If it fails part
// of the way, call it again.
func (g *Gate) RevokeIdentity(ctx context.Context, supplier, reason string) ([]string, error) {
	open, err := g.store.RevokeSupplier(ctx, supplier, g.now())
	var revoked []string
	for _, id := range open {
		_, failure := g.apply(ctx, id, func(state core.Gate, now time.Time) (core.Step, error) {
			return state.RevokeIdentity(textOption("reason", reason), now)
		})
		if err = errors.Join(err, failure); failure == nil {
			revoked = append(revoked, id)
		}
	}
	return revoked, err
}

// event is one call to the component. It may be repeated, on a newer state.
type event func(state core.Gate, now time.Time) (core.Step, error)

// apply loads a delegation, calls the component and saves the step.
func (g *Gate) apply(ctx context.Context, id string, call event) (core.Step, error) {
	for {
		row, err := g.store.LoadDelegation(ctx, id)
		if err != nil {
			return core.Step{}, err
		}
		if step, err := g.applyTo(ctx, row, call); !errors.Is(err, ErrConflict) {
			return step, err
		}
	}
}

func (g *Gate) applyTo(ctx context.Context, row DelegationRow, call event) (core.Step, error) {
	step, err := call(row.State, g.now())
	if err != nil {
		return step, err
	}
	if err := g.store.SaveDelegation(ctx, row, step); err != nil {
		return core.Step{}, err
	}
	if step.View.Obligation == core.ObligationClosed && step.WakeAt.IsZero() {
		g.keyring.forget(row.ID)
	}
	g.saved(ctx, row.ID, step.Records, step.WakeAt)
	return step, nil
}
