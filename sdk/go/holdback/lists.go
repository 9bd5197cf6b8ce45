package holdback

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

// JournalEntry is one movement of money, or one change to a budget. Its amounts are in minor units.
type JournalEntry struct {
	ID    string
	At    time.Time
	Event string
	// Delegation is empty for a change to a budget. Supplier, Actor and Labels are the delegation's.
	Delegation, Supplier, Actor string
	Labels                      map[string]string
	// Budgets each move by the whole of the changes, in the period that they map to, if any.
	Budgets  map[string]string
	Currency string
	// Held, Spent and WrittenOff are changes, and so may be negative.
	Held, Spent, WrittenOff int64
	// Limit is a budget's, after a change to it.
	Limit      *int64
	By, Reason string
}

// JournalQuery chooses the entries that fit all of its fields that are set.
type JournalQuery struct {
	Budget string
	// Period is as in "2026-12" or "2026-Q4".
	Period string
	// Label is as in "team=ops".
	Label, Actor string
	// Delegation is an id.
	Delegation   string
	Since, Until time.Time
	NewestFirst  bool
}

// Journal gives the store's entries in order of time, read a page at a time. An error ends it.
func (g *Gate) Journal(ctx context.Context, query JournalQuery) iter.Seq2[JournalEntry, error] {
	type page struct {
		Entries []struct {
			JournalEntry
			At         core.Time `json:"at"`
			WrittenOff int64     `json:"written_off"`
			Budgets    []struct{ Name, Period string }
		}
	}
	filters := object{
		"budget": host.Optional(query.Budget), "period": host.Optional(query.Period),
		"label": host.Optional(query.Label), "actor": host.Optional(query.Actor),
		"delegation": host.Optional(query.Delegation),
		"since":      core.Time{Time: query.Since}, "until": core.Time{Time: query.Until},
	}
	return paged(ctx, g, "journal", filters, query.NewestFirst, func(p page) (entries []JournalEntry) {
		for _, read := range p.Entries {
			entry := read.JournalEntry
			entry.At, entry.WrittenOff, entry.Budgets = read.At.Time, read.WrittenOff, map[string]string{}
			for _, budget := range read.Budgets {
				entry.Budgets[budget.Name] = budget.Period
			}
			entries = append(entries, entry)
		}
		return entries
	})
}

// DelegationQuery chooses the delegations that fit all of its fields that are set.
type DelegationQuery struct {
	Obligations           []core.Obligation
	Disputed, NeedsPerson bool
	Supplier, Budget      string
	// Label is as in "team=ops".
	Label, Actor string
	// Reference is the supplier's own.
	Reference string
	// Since and Until are about when they opened.
	Since, Until time.Time
	NewestFirst  bool
}

// Listed is a delegation, with the view that it had when it was listed.
type Listed struct {
	Delegation *Delegation
	View       View
}

// Delegations gives those that fit, closed or not, read a page at a time. An error ends it. A
// damaged one is logged, and left out.
func (g *Gate) Delegations(ctx context.Context, query DelegationQuery) iter.Seq2[Listed, error] {
	type page struct {
		Delegations []struct{ View View }
		Damaged     []struct {
			ID    string
			Error *Error
		}
	}
	filters := object{
		"all": true, "delegator": g.delegator, "obligations": append([]core.Obligation{}, query.Obligations...),
		"disputed": query.Disputed, "needs_person": query.NeedsPerson,
		"supplier": host.Optional(query.Supplier), "budget": host.Optional(query.Budget),
		"label": host.Optional(query.Label), "actor": host.Optional(query.Actor),
		"reference": host.Optional(query.Reference),
		"since":     core.Time{Time: query.Since}, "until": core.Time{Time: query.Until},
	}
	return paged(ctx, g, "list", filters, query.NewestFirst, func(p page) (found []Listed) {
		for _, damaged := range p.Damaged {
			g.host.Report(ctx, "read "+damaged.ID, damaged.Error)
		}
		for _, listed := range p.Delegations {
			found = append(found, Listed{g.delegation(listed.View.ID), listed.View})
		}
		return found
	})
}

// paged runs an operator's command until it has no more pages, and gives the items of each.
func paged[P, T any](ctx context.Context, g *Gate, command string, query object, newestFirst bool, items func(P) []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var after *json.RawMessage
		for {
			var (
				reply json.RawMessage
				page  P
				next  struct{ After *json.RawMessage }
			)
			err := g.operate(ctx, command, object{"query": query, "newest_first": newestFirst, "after": after}, &reply)
			if err == nil {
				err = errors.Join(json.Unmarshal(reply, &page), json.Unmarshal(reply, &next))
			}
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range items(page) {
				if !yield(item, nil) {
					return
				}
			}
			if after = next.After; after == nil {
				return
			}
		}
	}
}
