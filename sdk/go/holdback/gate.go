package holdback

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

// AuditRecord is one link of the audit trail.
type AuditRecord = core.AuditRecord

type object = host.Object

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
	// Recipes serve the open holds of suppliers that this Gate does not connect to with a recipe, as
	// in a worker or after [Gate.ResumeMCP], and are where a [Terms.Reader] is found.
	Recipes []*Recipe
	// RequireBudget refuses a hold that counts against no budget.
	RequireBudget bool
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
	host      *host.Host
	delegator string
	// recipes has each *Recipe by its name.
	recipes sync.Map
	// declaring guards settings, which are what the engine is told of this gate.
	declaring sync.Mutex
	settings  object
}

// NewGate makes a gate on a store, which stays the caller's to close. It creates the schema if
// that is missing, and migrates an older one.
func NewGate(ctx context.Context, store Store, config GateConfig) (*Gate, error) {
	if config.Delegator == "" {
		return nil, refuse(ErrInvalidInput, "GateConfig.Delegator is required")
	}
	hosting := host.Config{Clock: config.Clock, Logger: config.Logger, OnRecord: config.OnRecord, HTTPClient: config.HTTPClient}
	settings := object{
		"delegator": config.Delegator, "has_credentials_callback": config.Credentials != nil,
		"recipes": object{}, "require_budget": config.RequireBudget,
	}
	var err error
	if config.Oversight != "" {
		if settings["oversight"], err = core.PublicKeys(config.Oversight); err != nil {
			return nil, err
		}
	}
	if config.Webhook != nil {
		if err := config.Webhook.validate(); err != nil {
			return nil, err
		}
		settings["webhook_url"], hosting.WebhookSecret = config.Webhook.URL, config.Webhook.Secret
	}
	if config.Credentials != nil {
		hosting.Credentials = func(ctx context.Context, peer host.Peer) (*host.Credentials, error) {
			credentials, err := config.Credentials(ctx, Peer(peer))
			return credentials.forHost(""), err
		}
	}
	if hosting.Store, err = storeForHost(store); err != nil {
		return nil, err
	}
	g := &Gate{delegator: config.Delegator, settings: settings}
	hosting.RunStep = g.runStep
	if g.host, err = host.Open(ctx, hosting, "gate", settings); err != nil {
		return nil, err
	}
	for _, recipe := range config.Recipes {
		if err := g.declare(recipe); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func buyerCommand(name string, arguments object) object {
	return object{"buyer": object{name: arguments}}
}

func (g *Gate) run(ctx context.Context, name string, arguments object, reply any) error {
	return g.host.Run(ctx, host.Request{Command: buyerCommand(name, arguments)}, reply)
}

func (g *Gate) operate(ctx context.Context, name string, arguments object, reply any) error {
	return g.host.Run(ctx, host.Request{Command: object{"operator": object{name: arguments}}}, reply)
}

// Run is the worker: it polls, cancels, asks for compensation and resumes whatever a crash left
// open. Any number of processes may run one on the same store.
//
// It outlasts a damaged blob and a store that is down, which it logs. When ctx ends it closes the
// gate's streams, and returns once nothing of the gate's runs in the background.
func (g *Gate) Run(ctx context.Context) {
	gauges, err := g.observeExposure()
	if g.host.Report(ctx, "register the gauges", err); err == nil {
		defer gauges.Unregister()
	}
	g.host.Work(ctx)
}

// RunDue is one pass of the worker, for cron. It does what is due, waits for that, and says when
// more will be: the zero time if nothing is left.
func (g *Gate) RunDue(ctx context.Context) (next time.Time, err error) { return g.host.RunDue(ctx) }

// Get finds a delegation by its id, or fails with [ErrNotFound].
func (g *Gate) Get(ctx context.Context, id string) (*Delegation, error) {
	return g.lookUp(ctx, "get", object{"id": id})
}

// Find finds the delegation that a business key names, or fails with [ErrNotFound].
func (g *Gate) Find(ctx context.Context, key string) (*Delegation, error) {
	return g.lookUp(ctx, "find", object{"key": key})
}

func (g *Gate) lookUp(ctx context.Context, name string, arguments object) (*Delegation, error) {
	var reply struct{ View View }
	if err := g.run(ctx, name, arguments, &reply); err != nil {
		return nil, err
	}
	return g.delegation(reply.View.ID), nil
}

// Holds gives every delegation that has not closed, oldest first: to one supplier, or with an empty
// name to all. A damaged one is logged, and left out.
func (g *Gate) Holds(ctx context.Context, supplier string) (open []*Delegation, _ error) {
	for arguments := (object{"supplier": host.Optional(supplier)}); ; {
		var page struct {
			Views []View
			After *json.RawMessage
		}
		if err := g.run(ctx, "holds", arguments, &page); err != nil {
			return open, err
		}
		for _, view := range page.Views {
			open = append(open, g.delegation(view.ID))
		}
		if arguments["after"] = page.After; page.After == nil {
			return open, nil
		}
	}
}

// RevokeIdentity stops trusting a supplier: it gets no new work, each of its open delegations in
// the store owes an undo, and its receipts no longer count. It gives their ids. If it fails part
// of the way, call it again.
func (g *Gate) RevokeIdentity(ctx context.Context, supplier, reason string) ([]string, error) {
	var reply struct {
		IDs    []string
		Failed [][2]json.RawMessage
	}
	err := g.run(ctx, "revoke_identity", object{"supplier": supplier, "reason": host.Optional(reason)}, &reply)
	for _, failed := range reply.Failed {
		refusal := new(Error)
		err = errors.Join(err, json.Unmarshal(failed[1], refusal), fmt.Errorf("delegation %s: %w", failed[0], refusal))
	}
	return reply.IDs, err
}
