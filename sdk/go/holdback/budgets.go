package holdback

import (
	"context"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

// Budget is a limit and what counts against it, in minor units. With a Period, the totals are those
// of the CurrentPeriod. Available is what is left of its own limit: a parent may have less.
type Budget struct {
	Name, Currency                            string
	Limit, Held, Spent, WrittenOff, Available int64
	Parent, Period, Supplier                  string
	// PerCall and ApprovalOver are nil unless they are set, since zero is a cap too.
	PerCall, ApprovalOver *int64
	Frozen                bool
	// CurrentPeriod is as in "2026-12", and ResetsAt is when the next begins.
	CurrentPeriod string
	ResetsAt      time.Time
}

// BudgetOptions are a budget's terms besides its limit. One that is empty stays as it is.
type BudgetOptions struct {
	// Parent is a budget that its holds count against too.
	Parent string
	// Period is "day", "week", "month", "quarter" or "year": in UTC, or as in "month+02:00".
	Period string
	// PerCall is the most that one hold may be, written as the limit is.
	PerCall string
	// Supplier makes every hold for that supplier count against the budget, named or not.
	Supplier string
	// ApprovalOver is the most that is sent without approval.
	ApprovalOver string
	// ApprovalKeys is the JWKS of those who may approve. The default is the oversight keys.
	ApprovalKeys string
	// Clear has terms to remove: "parent", "period", "per_call", "supplier", "approval_over" or
	// "approval_keys".
	Clear []string
	// Force allows a limit below what is used.
	Force bool
	// By and Reason go in the journal.
	By, Reason string
}

// Attribution says who does something and why, for the journal.
type Attribution struct{ By, Reason string }

// and adds the attribution to a command's arguments.
func (a Attribution) and(arguments object) object {
	arguments["by"], arguments["reason"] = host.Optional(a.By), host.Optional(a.Reason)
	return arguments
}

// SetBudget creates a budget or changes its limit, which is written as "50000.00 USD".
func (g *Gate) SetBudget(ctx context.Context, name, limit string) error {
	return g.SetBudgetWith(ctx, name, limit, BudgetOptions{})
}

// SetBudgetWith is [Gate.SetBudget] with more terms. What the budget has used stays.
func (g *Gate) SetBudgetWith(ctx context.Context, name, limit string, options BudgetOptions) (err error) {
	arguments := Attribution{options.By, options.Reason}.and(object{
		"name": name, "limit": limit,
		"parent":        host.Optional(options.Parent),
		"period":        host.Optional(options.Period),
		"per_call":      host.Optional(options.PerCall),
		"supplier":      host.Optional(options.Supplier),
		"approval_over": host.Optional(options.ApprovalOver),
		"clear":         append([]string{}, options.Clear...),
		"force":         options.Force,
	})
	if options.ApprovalKeys != "" {
		if arguments["approval_keys"], err = core.PublicKeys(options.ApprovalKeys); err != nil {
			return err
		}
	}
	return g.run(ctx, "set_budget", arguments, nil)
}

// Budget gives a budget's terms and totals.
func (g *Gate) Budget(ctx context.Context, name string) (Budget, error) {
	var reply struct {
		Budget
		WrittenOff    int64     `json:"written_off"`
		PerCall       *int64    `json:"per_call"`
		ApprovalOver  *int64    `json:"approval_over"`
		CurrentPeriod string    `json:"current_period"`
		ResetsAt      core.Time `json:"resets_at"`
	}
	err := g.run(ctx, "budget", object{"name": name}, &reply)
	budget := reply.Budget
	budget.WrittenOff, budget.PerCall, budget.ApprovalOver = reply.WrittenOff, reply.PerCall, reply.ApprovalOver
	budget.CurrentPeriod, budget.ResetsAt = reply.CurrentPeriod, reply.ResetsAt.Time
	return budget, err
}

// Freeze stops a budget, and all below it, from admitting anything new until [Gate.Unfreeze].
func (g *Gate) Freeze(ctx context.Context, name string, why Attribution) error {
	return g.operate(ctx, "freeze", why.and(object{"name": name, "frozen": true}), nil)
}

// Unfreeze lifts a freeze, which nothing else does.
func (g *Gate) Unfreeze(ctx context.Context, name string, why Attribution) error {
	return g.operate(ctx, "freeze", why.and(object{"name": name, "frozen": false}), nil)
}

// DeclareUnit lets this store's amounts be written in a unit such as USDC. It may be repeated.
func (g *Gate) DeclareUnit(ctx context.Context, code string, decimals int) error {
	return g.operate(ctx, "declare_unit", object{"code": code, "decimals": decimals}, nil)
}
