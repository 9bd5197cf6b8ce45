package book

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// errNoRow marks a guard whose cause is looked up afterwards.
var errNoRow = errors.New("no row changed")

func delegationColumns(step core.Step) values {
	view := step.View
	return values{
		"id": view.ID, "state": string(step.State), "protocol": view.Protocol,
		"delegator": view.Delegator, "supplier": view.Supplier, "currency": view.Currency,
		"amount": view.Amount, "opened_at": view.OpenedAt.UnixMilli(), "task": string(view.Task),
		"task_id": textOrNull(view.TaskID), "obligation": string(view.Obligation),
		"authority": string(view.Authority), "reason": textOrNull(view.Reason),
		"disputed": flag(view.Disputed), "held": view.Held, "spent": view.Spent,
		"written_off": view.WrittenOff, "released": view.Released,
		"last_error": textOrNull(view.LastError), "wake_at": timeOrNull(step.WakeAt),
	}
}

// CreateDelegation saves a new delegation with its request, key and hold. It fails with
// [ErrConflict] if the key no longer names the holder, and with [ErrBudgetExceeded].
func (s *Book) CreateDelegation(ctx context.Context, opening Opening) error {
	row := delegationColumns(opening.Step)
	row["business_key"], row["holder"] = textOrNull(opening.Key), textOrNull(opening.Holder)
	row["budget"], row["request"] = textOrNull(opening.Budget), opening.Request
	return s.transact(ctx, func(tx session) error {
		if err := tx.lock(ctx, "lock_supplier_shared", row); err != nil {
			return err
		}
		if opening.Key != "" {
			if err := tx.guard(ctx, "claim_key", row, ErrConflict); err != nil {
				return err
			}
		}
		if err := tx.guard(ctx, "insert_delegation", row, errNoRow); err == errNoRow {
			return whyNotInserted(ctx, tx, opening.Step.View)
		} else if err != nil {
			return err
		}
		if err := tx.exec(ctx, "insert_request", row); err != nil {
			return err
		}
		if err := saveTrail(ctx, tx, opening.Step); err != nil || opening.Budget == "" {
			return err
		}
		return applyDelta(ctx, tx, opening.Budget, opening.Step)
	})
}

func whyNotInserted(ctx context.Context, tx session, view core.View) error {
	err := tx.one(ctx, "is_supplier_revoked", values{"supplier": view.Supplier}, new(int64))
	switch {
	case err == nil:
		return refuse(core.ErrNotAllowed, "the identity of %q is revoked. Nothing was sent", view.Supplier)
	case errors.Is(err, ErrNotFound):
		return refuse(core.ErrInvalidInput, "the id %q is taken, and an id is never reused", view.ID)
	}
	return err
}

// SaveDelegation saves a step with its records, result and budget delta, or fails with
// [ErrConflict] if the stored revision is no longer the row's.
func (s *Book) SaveDelegation(ctx context.Context, row DelegationRow, step core.Step) error {
	if step.View.ID != row.ID {
		return refuse(core.ErrCorruptState, "the row of delegation %q holds the state of another", row.ID)
	}
	columns := delegationColumns(step)
	columns["revision"] = row.Revision
	return s.transact(ctx, func(tx session) error {
		if err := tx.guard(ctx, "update_delegation", columns, ErrConflict); err != nil {
			return err
		}
		if err := saveTrail(ctx, tx, step); err != nil {
			return err
		}
		if row.Budget == "" || step.BudgetDelta == (core.BudgetDelta{}) {
			return nil
		}
		return applyDelta(ctx, tx, row.Budget, step)
	})
}

func saveTrail(ctx context.Context, tx session, step core.Step) error {
	for _, record := range step.Records {
		err := tx.exec(ctx, "insert_record", values{"id": step.View.ID, "seq": int64(record.Seq), "line": record.Line})
		if err != nil {
			return err
		}
	}
	if step.Result == "" {
		return nil
	}
	return tx.exec(ctx, "save_result", values{"id": step.View.ID, "result": step.Result})
}

func applyDelta(ctx context.Context, tx session, name string, step core.Step) error {
	delta, currency := step.BudgetDelta, step.View.Currency
	err := tx.guard(ctx, "apply_budget_delta", values{
		"name": name, "currency": currency, "held": delta.Held, "spent": delta.Spent, "written_off": delta.WrittenOff,
	}, errNoRow)
	if err != errNoRow {
		return err
	}
	budget, err := loadBudget(ctx, tx, name)
	switch {
	case errors.Is(err, ErrNotFound):
		return refuse(core.ErrInvalidInput, "there is no budget %q: set it first", name)
	case err != nil:
		return err
	case budget.Currency != currency:
		return refuse(core.ErrInvalidInput, "the budget %q is in %s, not %s", name, budget.Currency, currency)
	}
	left, err := core.FormatMoney(core.Money{
		MinorUnits: budget.Available(), Currency: currency,
	})
	if err != nil {
		return err
	}
	return refuse(ErrBudgetExceeded, "the budget %q has only %s left. Nothing was sent", name, left)
}

func delegationRow(row *DelegationRow) []any {
	return []any{&row.ID, &row.Revision, &row.State, nullable(&row.Budget)}
}

func (s *Book) LoadDelegation(ctx context.Context, id string) (row DelegationRow, err error) {
	err = s.pool.one(ctx, "load_delegation", values{"id": id}, delegationRow(&row)...)
	return row, missing(err, "delegation", id)
}

func (s *Book) LoadDelegationByKey(ctx context.Context, delegator, key string) (row DelegationRow, err error) {
	given := values{"delegator": delegator, "business_key": key}
	err = s.pool.one(ctx, "load_delegation_by_key", given, delegationRow(&row)...)
	return row, missing(err, "delegation with the key", key)
}

// LoadPayload gives the request, and the last result or nothing.
func (s *Book) LoadPayload(ctx context.Context, id string) (request, result string, err error) {
	err = s.pool.one(ctx, "load_payload", values{"id": id}, &request, nullable(&result))
	return request, result, missing(err, "delegation", id)
}

// OpenDelegations gives those that have not closed, oldest first. The supplier may be empty.
func (s *Book) OpenDelegations(ctx context.Context, delegator, supplier string) ([]DelegationRow, error) {
	return all(ctx, s.pool, "open_delegations", values{"delegator": delegator, "supplier": textOrNull(supplier)}, delegationRow)
}

func (s *Book) LoadRecords(ctx context.Context, id string) ([]string, error) {
	return all(ctx, s.pool, "load_records", values{"id": id}, only[string])
}

// ClaimDelegations takes due delegations in one of protocols, whose supplier is not busy.
func (s *Book) ClaimDelegations(ctx context.Context, due Due, delegator string, protocols, busy []string) ([]DelegationRow, error) {
	given := dueValues(due)
	given["delegator"], given["protocols"], given["busy"] = delegator, jsonArray(protocols), jsonArray(busy)
	return all(ctx, s.pool, "claim_due_delegations", given, func(row *DelegationRow) []any {
		return append(delegationRow(row), &row.Supplier)
	})
}

func dueValues(due Due) values {
	return values{"now": due.Now.UnixMilli(), "until": due.Until.UnixMilli(), "limit": due.Limit}
}

func jsonArray(items []string) string {
	text, _ := json.Marshal(append([]string{}, items...)) // Strings always encode.
	return string(text)
}

// NextDelegationWake gives the first wake-up after now, or the zero time.
func (s *Book) NextDelegationWake(ctx context.Context, delegator string, now time.Time) (time.Time, error) {
	return s.pool.nextWake(ctx, "next_delegation_wake", values{"delegator": delegator, "now": now.UnixMilli()})
}

func (s *Book) SetBudget(ctx context.Context, name string, limit core.Money) error {
	err := s.pool.guard(ctx, "set_budget",
		values{"name": name, "currency": limit.Currency, "amount": limit.MinorUnits}, errNoRow)
	if err != errNoRow {
		return err
	}
	budget, err := s.LoadBudget(ctx, name)
	switch {
	case err != nil:
		return err
	case budget.Currency != limit.Currency:
		return refuse(core.ErrInvalidInput, "the budget %q is in %s, not %s", name, budget.Currency, limit.Currency)
	}
	return refuse(ErrBudgetExceeded, "the budget %q already uses more than the new limit", name)
}

func (s *Book) LoadBudget(ctx context.Context, name string) (Budget, error) {
	return loadBudget(ctx, s.pool, name)
}

func loadBudget(ctx context.Context, s session, name string) (b Budget, err error) {
	err = s.one(ctx, "read_budget", values{"name": name}, &b.Name, &b.Currency, &b.Limit, &b.Held, &b.Spent, &b.WrittenOff)
	return b, missing(err, "budget", name)
}

// RevokeSupplier bars new delegations to a supplier, and gives the ids of its open ones.
func (s *Book) RevokeSupplier(ctx context.Context, supplier string, now time.Time) (open []string, err error) {
	given := values{"supplier": supplier, "now": now.UnixMilli()}
	err = s.transact(ctx, func(tx session) error {
		if err := tx.lock(ctx, "lock_supplier", given); err != nil {
			return err
		}
		if err := tx.exec(ctx, "revoke_supplier", given); err != nil {
			return err
		}
		open, err = all(ctx, tx, "open_delegations_of_supplier", given, only[string])
		return err
	})
	return open, err
}

func (s *Book) Exposure(ctx context.Context, delegator string) ([]Exposure, error) {
	return all(ctx, s.pool, "exposure", values{"delegator": delegator}, func(row *Exposure) []any {
		return []any{&row.Currency, &row.Obligation, new(int64), &row.Held, instant{&row.OldestOpenedAt}}
	})
}

// CompletedChildren gives the onward delegations, opened by then, that only wait to be accepted.
func (s *Book) CompletedChildren(ctx context.Context, delegator string, before time.Time) ([]Child, error) {
	given := values{"delegator": delegator, "before": before.UnixMilli()}
	return all(ctx, s.pool, "completed_children", given, func(child *Child) []any { return []any{&child.ID, &child.Key} })
}
