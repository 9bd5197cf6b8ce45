package sqlstore

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/holdback"
)

var _ holdback.GateStore = (*Store)(nil)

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

// CreateDelegation implements [holdback.GateStore].
func (s *Store) CreateDelegation(ctx context.Context, opening holdback.Opening) error {
	row := delegationColumns(opening.Step)
	row["business_key"], row["holder"] = textOrNull(opening.Key), textOrNull(opening.Holder)
	row["budget"], row["request"] = textOrNull(opening.Budget), opening.Request
	return s.transact(ctx, func(tx session) error {
		if err := tx.lock(ctx, "lock_supplier_shared", row); err != nil {
			return err
		}
		if opening.Key != "" {
			if err := tx.guard(ctx, "claim_key", row, holdback.ErrConflict); err != nil {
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
		return refuse(holdback.ErrNotAllowed, "the identity of %q is revoked. Nothing was sent", view.Supplier)
	case errors.Is(err, holdback.ErrNotFound):
		return refuse(holdback.ErrInvalidInput, "the id %q is taken, and an id is never reused", view.ID)
	}
	return err
}

// SaveDelegation implements [holdback.GateStore].
func (s *Store) SaveDelegation(ctx context.Context, row holdback.DelegationRow, step core.Step) error {
	columns := delegationColumns(step)
	columns["id"], columns["revision"] = row.ID, row.Revision
	return s.transact(ctx, func(tx session) error {
		if err := tx.guard(ctx, "update_delegation", columns, holdback.ErrConflict); err != nil {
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
	case errors.Is(err, holdback.ErrNotFound):
		return refuse(holdback.ErrInvalidInput, "there is no budget %q: set it first", name)
	case err != nil:
		return err
	case budget.Currency != currency:
		return refuse(holdback.ErrInvalidInput, "the budget %q is in %s, not %s", name, budget.Currency, currency)
	}
	left, err := core.FormatMoney(core.Money{
		MinorUnits: budget.Amount - budget.Held - budget.Spent - budget.WrittenOff, Currency: currency,
	})
	if err != nil {
		return err
	}
	return refuse(holdback.ErrBudgetExceeded, "the budget %q has only %s left. Nothing was sent", name, left)
}

func delegationRow(row *holdback.DelegationRow) []any {
	return []any{&row.ID, &row.Revision, &row.State, nullable(&row.Budget)}
}

// LoadDelegation implements [holdback.GateStore].
func (s *Store) LoadDelegation(ctx context.Context, id string) (row holdback.DelegationRow, err error) {
	err = s.pool.one(ctx, "load_delegation", values{"id": id}, delegationRow(&row)...)
	return row, missing(err, "delegation", id)
}

// LoadDelegationByKey implements [holdback.GateStore].
func (s *Store) LoadDelegationByKey(ctx context.Context, delegator, key string) (row holdback.DelegationRow, err error) {
	given := values{"delegator": delegator, "business_key": key}
	err = s.pool.one(ctx, "load_delegation_by_key", given, delegationRow(&row)...)
	return row, missing(err, "delegation with the key", key)
}

// LoadPayload implements [holdback.GateStore].
func (s *Store) LoadPayload(ctx context.Context, id string) (request, result string, err error) {
	err = s.pool.one(ctx, "load_payload", values{"id": id}, &request, nullable(&result))
	return request, result, missing(err, "delegation", id)
}

// LoadRecords implements [holdback.GateStore].
func (s *Store) LoadRecords(ctx context.Context, id string) ([]string, error) {
	return all(ctx, s.pool, "load_records", values{"id": id}, only[string])
}

// ClaimDelegations implements [holdback.GateStore].
func (s *Store) ClaimDelegations(ctx context.Context, due holdback.Due, delegator string, protocols, busy []string) ([]holdback.DelegationRow, error) {
	given := dueValues(due)
	given["delegator"], given["protocols"], given["busy"] = delegator, jsonArray(protocols), jsonArray(busy)
	return all(ctx, s.pool, "claim_due_delegations", given, func(row *holdback.DelegationRow) []any {
		return append(delegationRow(row), &row.Supplier)
	})
}

func dueValues(due holdback.Due) values {
	return values{"now": due.Now.UnixMilli(), "until": due.Until.UnixMilli(), "limit": due.Limit}
}

func jsonArray(items []string) string {
	text, _ := json.Marshal(append([]string{}, items...)) // Strings always encode.
	return string(text)
}

// NextDelegationWake implements [holdback.GateStore].
func (s *Store) NextDelegationWake(ctx context.Context, delegator string, now time.Time) (time.Time, error) {
	return s.pool.nextWake(ctx, "next_delegation_wake", values{"delegator": delegator, "now": now.UnixMilli()})
}

// SetBudget implements [holdback.GateStore].
func (s *Store) SetBudget(ctx context.Context, name string, limit core.Money) error {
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
		return refuse(holdback.ErrInvalidInput, "the budget %q is in %s, not %s", name, budget.Currency, limit.Currency)
	}
	return refuse(holdback.ErrBudgetExceeded, "the budget %q already uses more than the new limit", name)
}

// LoadBudget implements [holdback.GateStore].
func (s *Store) LoadBudget(ctx context.Context, name string) (holdback.Budget, error) {
	return loadBudget(ctx, s.pool, name)
}

func loadBudget(ctx context.Context, s session, name string) (b holdback.Budget, err error) {
	err = s.one(ctx, "read_budget", values{"name": name}, &b.Name, &b.Currency, &b.Amount, &b.Held, &b.Spent, &b.WrittenOff)
	return b, missing(err, "budget", name)
}

// RevokeSupplier implements [holdback.GateStore].
func (s *Store) RevokeSupplier(ctx context.Context, supplier string, now time.Time) (open []string, err error) {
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

// Exposure implements [holdback.GateStore].
func (s *Store) Exposure(ctx context.Context, delegator string) ([]holdback.Exposure, error) {
	return all(ctx, s.pool, "exposure", values{"delegator": delegator}, func(row *holdback.Exposure) []any {
		return []any{&row.Currency, &row.Obligation, new(int64), &row.Held, instant{&row.OldestOpenedAt}}
	})
}
