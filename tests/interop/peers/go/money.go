package main

import (
	"context"
	"encoding/json"
	"errors"
	"iter"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/holdback"
)

// moneyFields are those of the commands in this file.
type moneyFields struct {
	Parent, Period, Supplier, By, Reason, Code, Summary string
	PerCall                                             string `json:"per_call"`
	ApprovalOver                                        string `json:"approval_over"`
	ApprovalKeys                                        string `json:"approval_keys"`
	Clear, Budgets                                      []string
	Force, Over, Disputed                               bool
	Decimals                                            int

	Amount, Total, Signer, Actor, Reference, Reader, Label, Delegation string
	Labels                                                             map[string]string
	Obligations                                                        []core.Obligation
	Since, Until                                                       core.Time
	NeedsPerson                                                        bool `json:"needs_person"`
	NewestFirst                                                        bool `json:"newest_first"`
}

type fields = map[string]any

var errOtherCommand = errors.New("no such command")

type invoice struct{ ID, Total string }

var invoiceReader = holdback.NewRecipe(holdback.RecipeConfig[any, invoice]{
	Name:  "invoice",
	Price: func(_ context.Context, _ holdback.StepContext, it invoice) (string, error) { return it.Total, nil },
	Ref:   func(_ context.Context, _ holdback.StepContext, it invoice) (string, error) { return it.ID, nil },
})

func (b *buyer) keepBooks(ctx context.Context, c command) (any, error) {
	who := holdback.Attribution{By: c.By, Reason: c.Reason}
	switch c.Do {
	case "set_budget":
		return nil, b.gate.SetBudgetWith(ctx, c.Name, c.Limit, holdback.BudgetOptions{
			Parent: c.Parent, Period: c.Period, PerCall: c.PerCall, Supplier: c.Supplier, ApprovalOver: c.ApprovalOver,
			ApprovalKeys: c.ApprovalKeys, Clear: c.Clear, Force: c.Force, By: c.By, Reason: c.Reason,
		})
	case "budget":
		it, err := b.gate.Budget(ctx, c.Name)
		return fields{
			"limit": it.Limit, "held": it.Held, "spent": it.Spent, "written_off": it.WrittenOff, "available": it.Available,
			"parent": orNull(it.Parent), "period": orNull(it.Period), "supplier": orNull(it.Supplier),
			"per_call": it.PerCall, "approval_over": it.ApprovalOver, "frozen": it.Frozen,
			"current_period": orNull(it.CurrentPeriod), "resets_at": core.Time{Time: it.ResetsAt},
		}, err
	case "freeze":
		return nil, b.gate.Freeze(ctx, c.Name, who)
	case "unfreeze":
		return nil, b.gate.Unfreeze(ctx, c.Name, who)
	case "declare_unit":
		return nil, b.gate.DeclareUnit(ctx, c.Code, c.Decimals)
	case "journal":
		return collect(b.gate.Journal(ctx, holdback.JournalQuery{
			Budget: c.Budget, Period: c.Period, Label: c.Label, Actor: c.Actor, Delegation: c.Delegation,
			Since: c.Since.Time, Until: c.Until.Time, NewestFirst: c.NewestFirst,
		}), entryFields)
	case "delegations":
		return collect(b.gate.Delegations(ctx, holdback.DelegationQuery{
			Obligations: c.Obligations, Disputed: c.Disputed, NeedsPerson: c.NeedsPerson, Supplier: c.Supplier,
			Budget: c.Budget, Label: c.Label, Actor: c.Actor, Reference: c.Reference,
			Since: c.Since.Time, Until: c.Until.Time, NewestFirst: c.NewestFirst,
		}), func(it holdback.Listed) any { return it.Delegation.ID() })
	}
	return nil, errOtherCommand
}

func (b *buyer) moveMoney(ctx context.Context, order *holdback.Delegation, c command) (any, error) {
	who := holdback.Attribution{By: c.By, Reason: c.Reason}
	switch c.Do {
	case "books", "look":
		view, err := order.View(ctx)
		if err != nil {
			return nil, err
		} else if c.Do == "look" {
			b.seen.Store(c.Key, view)
		}
		return fields{
			"amount": view.Amount, "held": view.Held, "approval": orNull(view.Approval()), "actor": orNull(view.Actor()),
			"total": must(core.FormatMoney(core.Money{MinorUnits: view.Total(), Currency: view.Currency})),
			"needs": append([]string{}, view.Needs()...), "references": append([]string{}, view.References()...),
			"labels": orEmpty(view.Labels()),
		}, nil
	case "raise_to":
		return nil, order.RaiseTo(ctx, c.Amount, who)
	case "accept":
		return nil, order.AcceptWith(ctx, c.Amount, holdback.AcceptOptions{Over: c.Over, Reference: c.Reference})
	case "acknowledge":
		return nil, order.Acknowledge(ctx, who)
	case "approved":
		view, err := order.Approved(ctx)
		return view.Approval(), err
	case "take_back", "returned":
		back, err := order.TakeBack(context.WithoutCancel(ctx), c.Reason, holdback.ReturnOptions{FeeCap: c.FeeCap, By: c.By})
		if err != nil {
			return nil, err
		}
		it, err := map[string]func(context.Context) (holdback.ReturnView, error){"take_back": back.View, "returned": back.Settled}[c.Do](ctx)
		return fields{
			"obligation": it.Obligation, "amount": it.Amount, "credited": it.Credited,
			"reason": orNull(it.Reason), "basis": orNull(it.Basis),
		}, err
	case "approve", "deny", "correct":
		return nil, b.sign(ctx, order, c, who)
	}
	return nil, errOtherCommand
}

func (b *buyer) sign(ctx context.Context, order *holdback.Delegation, c command, who holdback.Attribution) error {
	signer := b.oversight
	if c.Signer != "" {
		signer = must(holdback.LoadKey(c.Signer))
	}
	kept, _ := b.seen.LoadAndDelete(c.Key)
	seen, hasLooked := kept.(holdback.View)
	if !hasLooked {
		seen = must(order.View(ctx))
	}
	switch c.Do {
	case "approve":
		return order.Approve(ctx, signer, seen, who)
	case "deny":
		return order.Deny(ctx, signer, seen, who)
	}
	return order.Correct(ctx, signer, seen, holdback.Correction{Total: c.Total, By: c.By, Reason: c.Reason})
}

func entryFields(it holdback.JournalEntry) any {
	budgets := fields{}
	for name, period := range it.Budgets {
		budgets[name] = orNull(period)
	}
	return fields{
		"id": it.ID, "at": core.Time{Time: it.At}, "event": it.Event, "delegation": orNull(it.Delegation),
		"supplier": orNull(it.Supplier), "actor": orNull(it.Actor), "labels": orEmpty(it.Labels), "budgets": budgets,
		"currency": it.Currency, "held": it.Held, "spent": it.Spent, "written_off": it.WrittenOff,
		"limit": it.Limit, "by": orNull(it.By), "reason": orNull(it.Reason),
	}
}

func collect[T any](items iter.Seq2[T, error], write func(T) any) ([]any, error) {
	all := []any{}
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, write(item))
	}
	return all, nil
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func orEmpty(labels map[string]string) any {
	if labels == nil {
		return json.RawMessage("{}")
	}
	return labels
}
