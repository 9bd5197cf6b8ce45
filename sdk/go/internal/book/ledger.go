package book

import (
	"context"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
)

func workValues(work Work) values {
	return values{"delegator": work.Delegator, "id": work.ID}
}

func workRow(work *Work) []any { return []any{&work.Delegator, &work.ID} }

// InitHome gives the store the id if it has none, and returns its home.
func (s *Book) InitHome(ctx context.Context, id string) (home core.Home, err error) {
	if err := s.pool.exec(ctx, "init_home", values{"ledger": id}); err != nil {
		return home, err
	}
	err = s.pool.one(ctx, "read_home", nil, &home.Ledger, instant{&home.PurgedThrough.Time})
	return home, err
}

// LoadLedger gives a row with no state, and revision zero, if there is none yet.
func (s *Book) LoadLedger(ctx context.Context, work Work) (LedgerRow, error) {
	row := LedgerRow{Work: work}
	err := s.pool.one(ctx, "load_ledger", workValues(work),
		&row.Home.Ledger, instant{&row.Home.PurgedThrough.Time}, nullable(&row.Revision), nullable(&row.State))
	return row, err
}

// SaveLedger saves a step with its records and, if effect is not nil, whatever of the effect is
// not stored yet. It fails with [ErrConflict] if the stored revision is no longer the row's.
func (s *Book) SaveLedger(ctx context.Context, row LedgerRow, step core.LedgerStep, effect *EffectRow, now time.Time) error {
	view := step.View
	columns := values{
		"delegator": row.Delegator, "id": row.ID, "revision": row.Revision, "state": string(step.State),
		"task_id": textOrNull(view.TaskID), "phase": view.Phase, "fenced": flag(view.Fenced),
		"finished": flag(view.Finished), "attention": flag(view.Attention),
		"opened_at": view.OpenedAt.UnixMilli(), "now": now.UnixMilli(),
		"last_error": textOrNull(view.LastError), "wake_at": timeOrNull(step.WakeAt),
	}
	write := "update_ledger"
	if row.Revision == 0 {
		write = "insert_ledger"
	}
	return s.transact(ctx, func(tx session) error {
		if err := tx.guard(ctx, write, columns, ErrConflict); err != nil {
			return err
		}
		for _, record := range step.Records {
			columns["seq"], columns["line"] = int64(record.Seq), record.Line
			if err := tx.exec(ctx, "insert_ledger_record", columns); err != nil {
				return err
			}
		}
		if effect == nil {
			return nil
		}
		columns["effect_key"], columns["kind"] = effect.Key, effect.Kind
		columns["arguments"], columns["result"] = effect.Arguments, effect.Result
		if effect.Result == "" {
			return tx.exec(ctx, "insert_effect", columns)
		}
		return tx.exec(ctx, "save_effect_result", columns)
	})
}

func (s *Book) FindLedgerByTask(ctx context.Context, taskID string) (work Work, err error) {
	err = s.pool.one(ctx, "find_ledger_by_task", values{"task_id": taskID}, workRow(&work)...)
	return work, missing(err, "ledger for the task", taskID)
}

func (s *Book) IsFenced(ctx context.Context, work Work) (fenced bool, err error) {
	err = s.pool.one(ctx, "is_fenced", workValues(work), &fenced)
	return fenced, missing(err, "ledger", work.ID)
}

func (s *Book) LoadEffect(ctx context.Context, work Work, key string) (EffectRow, error) {
	given, effect := workValues(work), EffectRow{Key: key}
	given["effect_key"] = key
	err := s.pool.one(ctx, "load_effect", given, &effect.Arguments, nullable(&effect.Result))
	return effect, missing(err, "effect", key)
}

func (s *Book) ClaimLedgers(ctx context.Context, due Due) ([]Work, error) {
	return all(ctx, s.pool, "claim_due_ledgers", dueValues(due), workRow)
}

// NextLedgerWake gives the first wake-up after now, or the zero time.
func (s *Book) NextLedgerWake(ctx context.Context, now time.Time) (time.Time, error) {
	return s.pool.nextWake(ctx, "next_ledger_wake", values{"now": now.UnixMilli()})
}

// HasStood reports whether the work that has an effect has stood completed since before.
func (s *Book) HasStood(ctx context.Context, effectKey string, before time.Time) (bool, error) {
	found, err := all(ctx, s.pool, "standing_parent", values{"effect_key": effectKey, "before": before.UnixMilli()}, only[string])
	return len(found) > 0, err
}
