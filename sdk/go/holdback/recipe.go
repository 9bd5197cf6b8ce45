package holdback

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

// RecipeConfig says how to find the orders that one call or task made, undo one, and read it back,
// at a supplier that signs no receipts. A is the request and O an order; both are stored as JSON.
//
// Only Name is required. A step's ctx ends when its time is up, and not when the caller's does.
type RecipeConfig[A, O any] struct {
	// Name is all that a delegation keeps, so a corrected recipe mends the holds that are open.
	Name string

	// Supplier, for [NewGuardedFunction], is who takes the orders, such as "https://psp.example".
	Supplier string
	// Call, for [NewGuardedFunction], places the order. [ErrNotApplied] is a definite refusal, and any
	// other error leaves the order in doubt.
	Call func(ctx context.Context, step StepContext, request A) (O, error)
	// Key, for [NewRecipe], is where the key goes. For MCP it is an argument, or a dotted path to
	// one, and by default the key is not sent. For A2A it is a member of the message's metadata, by
	// default "holdback/key".
	Key string

	// Lease is the longest that an order can take to land and to show in Find.
	Lease time.Duration
	// Lag is the longest that an order which has landed can take to show in Find.
	Lag time.Duration
	// KeyLasts is for how long the supplier answers a repeat of the key with the first order.
	KeyLasts time.Duration
	// Repeatable means that an Undo that may have started can be made again.
	Repeatable bool

	// Find lists the orders that were made under the step's Key, and no others.
	Find func(ctx context.Context, step StepContext, request A) ([]O, error)
	// Fence makes the supplier refuse the step's Key from now on.
	Fence func(ctx context.Context, step StepContext, request A) error
	// Undo takes an order back. Its success proves nothing, so it needs Verify.
	Undo func(ctx context.Context, step StepContext, order O) error
	// Verify reads an order afresh. A [Fee] for its error means undone, with that charge.
	Verify func(ctx context.Context, step StepContext, order O) (undone bool, err error)
	// Fee reads what the supplier kept of an order that is undone, such as "25.00 USD", or "".
	Fee func(ctx context.Context, step StepContext, order O) (string, error)
	// Ref gives an order's reference. By default that is the "id" in its JSON.
	Ref func(ctx context.Context, step StepContext, order O) (string, error)
	// Done reports whether an order has gone through. By default it has.
	Done func(ctx context.Context, step StepContext, order O) (bool, error)
	// Refused reports whether an answer says that the call definitely had no effect. It is given
	// JSON, since a tool's error is rarely of an order's shape.
	Refused func(ctx context.Context, step StepContext, answer json.RawMessage) (bool, error)
	// Price gives what an order cost, such as "1250.00 USD". By default that is the hold.
	Price func(ctx context.Context, step StepContext, order O) (string, error)
}

// StepContext is what each of a recipe's functions is told, besides its argument.
type StepContext struct {
	// Key is to pass downstream. An Undo has one of its own for each order, the same on every try.
	Key string
	// Request is the function's argument, an MCP call's {"name", "arguments"}, or an A2A {"message"}.
	Request core.Detail
	// TaskID is the supplier's task, if one has been seen.
	TaskID string
	// Result is the latest whole result, in the protocol's own JSON, if one has come.
	Result core.Detail
}

// Recipe closes holds with an A2A agent or an MCP tool on the buyer's own evidence.
type Recipe struct {
	name string
	// settings and the names of steps are what the engine is told.
	settings object
	steps    map[string]stepFunc
}

// stepFunc is a step whose argument is still JSON.
type stepFunc func(ctx context.Context, step StepContext, subject string) (any, error)

// NewRecipe makes a recipe for [SupplierConfig], [MCPConfig] or [GateConfig]. A is read from the
// step's Request. It panics if the config has no Name, or has what only [NewGuardedFunction] takes.
func NewRecipe[A, O any](config RecipeConfig[A, O]) *Recipe {
	if config.Name == "" || config.Supplier != "" || config.Call != nil {
		panic("holdback: a recipe needs a Name, and only NewGuardedFunction takes a Supplier and a Call")
	}
	return config.recipe()
}

func (c RecipeConfig[A, O]) recipe() *Recipe {
	if min(c.Lease, c.Lag, c.KeyLasts) < 0 {
		panic("holdback: a recipe's Lease, Lag and KeyLasts cannot be negative")
	}
	r := &Recipe{name: c.Name, steps: map[string]stepFunc{}, settings: object{
		"supplier": host.Optional(c.Supplier), "key": host.Optional(c.Key), "repeatable": c.Repeatable,
		"lease": millis(c.Lease), "lag": millis(c.Lag), "key_lasts": millis(c.KeyLasts),
	}}
	addStep(r, "call", c.Call, asItIs)
	addStep(r, "find", c.Find, func(orders []O) any { return append([]O{}, orders...) }) // Never null.
	addStep(r, "fence", returningNothing(c.Fence), asItIs)
	addStep(r, "undo", returningNothing(c.Undo), asItIs)
	addStep(r, "verify", c.Verify, asItIs)
	addStep(r, "fee", c.Fee, func(fee string) any { return host.Optional(fee) })
	addStep(r, "ref", c.Ref, asItIs)
	addStep(r, "done", c.Done, asItIs)
	addStep(r, "refused", c.Refused, asItIs)
	addStep(r, "price", c.Price, asItIs)
	return r
}

func addStep[S, V any](r *Recipe, name string, run func(context.Context, StepContext, S) (V, error), wire func(V) any) {
	if run == nil {
		return
	}
	r.steps[name] = func(ctx context.Context, step StepContext, text string) (any, error) {
		var subject S
		if err := json.Unmarshal([]byte(text), &subject); err != nil {
			return nil, err
		}
		value, err := run(ctx, step, subject)
		return wire(value), err
	}
}

func asItIs[V any](value V) any { return value }

func returningNothing[S any](run func(context.Context, StepContext, S) error) func(context.Context, StepContext, S) (any, error) {
	if run == nil {
		return nil
	}
	return func(ctx context.Context, step StepContext, subject S) (any, error) {
		return nil, run(ctx, step, subject)
	}
}

// declare tells the engine of a recipe. The same one may come again, with each connection.
func (g *Gate) declare(recipe *Recipe) error {
	if recipe == nil || recipe.name == "" {
		return refuse(ErrInvalidInput, "make a recipe with NewRecipe")
	}
	g.declaring.Lock()
	defer g.declaring.Unlock()
	if known, taken := g.recipes.LoadOrStore(recipe.name, recipe); known != recipe {
		return refuse(ErrInvalidInput, "this gate already has another recipe named %q", recipe.name)
	} else if taken {
		return nil
	}
	declaration := maps.Clone(recipe.settings)
	declaration["steps"] = slices.AppendSeq([]string{}, maps.Keys(recipe.steps))
	// A step in flight may be reading the old map.
	declared := object{recipe.name: declaration}
	maps.Copy(declared, g.settings["recipes"].(object))
	g.settings["recipes"] = declared
	g.host.Configure("gate", g.settings)
	return nil
}

// runStep runs the step that the engine asks for, which is always one that was declared.
func (g *Gate) runStep(ctx context.Context, call host.RecipeCall) (object, error) {
	recipe, _ := g.recipes.Load(call.Recipe)
	step := StepContext{Key: call.Key, Request: core.Detail(call.Request), TaskID: call.TaskID, Result: core.Detail(call.Result)}
	value, err := recipe.(*Recipe).steps[call.Step](ctx, step, call.Subject)
	switch fee, isFee := errors.AsType[Fee](err); {
	case isFee:
		return object{"fee": object{"amount": string(fee)}}, nil
	case errors.Is(err, ErrNotApplied):
		return object{"not_applied": object{}}, nil
	}
	return returned(value), err
}
