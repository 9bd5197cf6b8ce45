package holdback

import (
	"context"

	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

// GuardedFunction is a call that places an order, such as an HTTP request or one on a
// vendor's client, which a gate guards with a recipe. A is its request.
type GuardedFunction[A any] struct {
	gate           *Gate
	name, supplier string
}

// NewGuardedFunction guards the config's Call. Declare each one before [Gate.Run], in every
// process that shares the store. Like [NewEffect], it panics if the declaration is incomplete or the
// name is taken.
func NewGuardedFunction[A, O any](gate *Gate, config RecipeConfig[A, O]) *GuardedFunction[A] {
	if config.Name == "" || config.Supplier == "" || config.Call == nil || config.Key != "" {
		panic("holdback: a function needs a Name, a Supplier and a Call, and only NewRecipe takes a Key")
	}
	if err := gate.declare(config.recipe()); err != nil {
		panic("holdback: " + err.Error())
	}
	return &GuardedFunction[A]{gate, config.Name, config.Supplier}
}

// Call is [Supplier.Delegate] for the function: it holds the amount, saves the request, and calls.
// Whatever comes of that is in the delegation's view, and is not an error. [Result.Output] has what
// the function returned, or the order that was found in its place.
func (f *GuardedFunction[A]) Call(ctx context.Context, request A, terms Terms) (*Delegation, error) {
	text, err := jsonText(request)
	if err != nil {
		return nil, err
	}
	command := buyerCommand("perform", object{"recipe": f.name, "request": text, "terms": terms.wire()})
	return f.gate.open(ctx, f.supplier, host.Request{Command: command}, terms)
}
