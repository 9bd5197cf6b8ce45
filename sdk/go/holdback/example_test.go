package holdback_test

import (
	"context"
	"fmt"
	"time"

	"holdback.invalid/holdback.git/sdk/go/holdback"
	"holdback.invalid/holdback.git/sdk/go/internal/memstore"
)

type Cart struct{ Chairs int }

type Charge struct {
	ID string `json:"id"`
}

// payments stands for a vendor's client.
type payments struct {
	charges  map[string][]Charge
	refunded map[string]bool
}

func (p payments) Charge(_ context.Context, _ Cart, key string) (Charge, error) {
	p.charges[key] = []Charge{{"ch_" + key}}
	return p.charges[key][0], nil
}

func (p payments) Search(_ context.Context, key string) ([]Charge, error) { return p.charges[key], nil }
func (p payments) Refund(_ context.Context, id, _ string) error           { p.refunded[id] = true; return nil }
func (p payments) IsRefunded(_ context.Context, id string) (bool, error)  { return p.refunded[id], nil }

func ExampleNewGuardedFunction() {
	ctx, psp := context.Background(), payments{map[string][]Charge{}, map[string]bool{}}
	gate := must(holdback.NewGate(ctx, holdback.KeyValue(new(memstore.Store)), holdback.GateConfig{
		Delegator: "https://buyer.example", Oversight: must(holdback.PublicKeys(oversight)),
	}))

	charge := holdback.NewGuardedFunction(gate, holdback.RecipeConfig[Cart, Charge]{
		Name: "charge", Supplier: "https://psp.example", Lease: 2 * time.Minute,
		Call: func(ctx context.Context, step holdback.StepContext, cart Cart) (Charge, error) {
			return psp.Charge(ctx, cart, step.Key)
		},
		Find: func(ctx context.Context, step holdback.StepContext, _ Cart) ([]Charge, error) {
			return psp.Search(ctx, step.Key)
		},
		Undo: func(ctx context.Context, step holdback.StepContext, found Charge) error {
			return psp.Refund(ctx, found.ID, step.Key)
		},
		Verify: func(ctx context.Context, _ holdback.StepContext, found Charge) (bool, error) {
			return psp.IsRefunded(ctx, found.ID)
		},
	})
	payment := must(charge.Call(ctx, Cart{Chairs: 40}, holdback.Terms{Hold: "1250.00 USD", Settle: "manual"}))

	must(0, payment.Revoke(ctx, "plans changed"))
	view := must(payment.Settled(ctx))
	fmt.Println(view.Reason, view.Basis(), view.Released, len(psp.refunded))
	// Output: compensated observed 125000 1
}
