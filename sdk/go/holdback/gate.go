package holdback

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/book"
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
	// Webhook, if set, asks suppliers that can to push their updates to [Gate.ReceivePush].
	Webhook *Webhook
	// HTTPClient makes every request. Redirects are never followed.
	HTTPClient *http.Client
	// Clock defaults to [time.Now].
	Clock func() time.Time
	// OnRecord is called for each audit record, after it is saved. Its panic harms nothing.
	OnRecord func(AuditRecord)
	// Logger hears of failures in the background, such as a damaged blob.
	Logger *slog.Logger
}

// Gate is a buyer's side: it holds money while delegated work may stand.
type Gate struct {
	*host
	book        *book.Book
	delegator   string
	oversight   *keySet
	credentials func(context.Context, Peer) (Credentials, error)
	webhook     *Webhook
	http        http.Client
	keyring     keyring
	sends       sends
}

// NewGate makes a gate on a store, which stays the caller's to close. It creates the schema if
// that is missing.
func NewGate(ctx context.Context, store Store, config GateConfig) (*Gate, error) {
	if config.Delegator == "" {
		return nil, refuse(ErrInvalidInput, "GateConfig.Delegator is required")
	}
	oversight, err := parseKeys(config.Oversight)
	if err != nil {
		return nil, err
	}
	if err := config.Webhook.validate(); err != nil {
		return nil, err
	}
	opened, err := book.Open(ctx, store.DB(), store.Dialect())
	if err != nil {
		return nil, err
	}
	return &Gate{
		host:        newHost(config.Clock, config.Logger, config.OnRecord),
		book:        opened,
		delegator:   config.Delegator,
		oversight:   oversight,
		credentials: config.Credentials,
		webhook:     config.Webhook,
		http:        withoutRedirects(config.HTTPClient),
		keyring:     keyring{suppliers: map[peerKey]*Supplier{}, senders: map[string]Credentials{}},
	}, nil
}

// Budget is a limit and what counts against it, in minor units.
type Budget struct {
	Name, Currency                            string
	Limit, Held, Spent, WrittenOff, Available int64
}

// SetBudget creates a budget or changes its limit, which is written as "50000.00 USD".
func (g *Gate) SetBudget(ctx context.Context, name, limit string) error {
	amount, err := core.ParseMoney(limit)
	if err != nil {
		return err
	}
	return g.book.SetBudget(ctx, name, amount)
}

// Budget gives a budget's limit and totals.
func (g *Gate) Budget(ctx context.Context, name string) (Budget, error) {
	row, err := g.book.LoadBudget(ctx, name)
	return Budget{row.Name, row.Currency, row.Limit, row.Held, row.Spent, row.WrittenOff, row.Available()}, err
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
	row, err := g.book.LoadDelegationByKey(ctx, g.delegator, key)
	if err != nil {
		return nil, err
	}
	return &Delegation{g, row.ID}, nil
}

// Holds gives every delegation that has not closed, oldest first: to one supplier, or with an empty
// name to all. A damaged one is logged, and left out.
func (g *Gate) Holds(ctx context.Context, supplier string) ([]*Delegation, error) {
	rows, err := g.book.OpenDelegations(ctx, g.delegator, supplier)
	var open []*Delegation
	for _, row := range rows {
		if _, damage := row.State.Inspect(g.now()); damage != nil {
			g.report(ctx, "read a delegation", row.ID, damage)
		} else {
			open = append(open, &Delegation{g, row.ID})
		}
	}
	return open, err
}

// RevokeIdentity stops trusting a supplier: it gets no new work, each of its open delegations in
// the store owes an undo, and its receipts no longer count. It gives their ids. If it fails part
// of the way, call it again.
func (g *Gate) RevokeIdentity(ctx context.Context, supplier, reason string) ([]string, error) {
	open, err := g.book.RevokeSupplier(ctx, supplier, g.now())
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
