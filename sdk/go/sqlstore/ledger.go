package sqlstore

import (
	"context"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/holdback"
)

var _ holdback.LedgerStore = (*Store)(nil)

func workValues(work holdback.Work) values {
	return values{"delegator": work.Delegator, "id": work.ID}
}

func workRow(work *holdback.Work) []any { return []any{&work.Delegator, &work.ID} }

// InitHome implements [holdback.LedgerStore].
func (s *Store) InitHome(ctx context.Context, id string) (home core.Home, err error) {
	if err := s.pool.exec(ctx, "init_home", values{"ledger": id}); err != nil {
		return home, err
	}
	err = s.pool.one(ctx, "read_home", nil, &home.Ledger, instant{&home.PurgedThrough.Time})
	return home, err
}

// LoadLedger implements [holdback.LedgerStore].
func (s *Store) LoadLedger(ctx context.Context, work holdback.Work) (holdback.LedgerRow, error) {
	row := holdback.LedgerRow{Work: work}
	err := s.pool.one(ctx, "load_ledger", workValues(work),
		&row.Home.Ledger, instant{&row.Home.PurgedThrough.Time}, nullable(&row.Revision), nullable(&row.State))
	return row, err
}

// SaveLedger implements [holdback.LedgerStore].
func (s *Store) SaveLedger(ctx context.Context, row holdback.LedgerRow, step core.LedgerStep, effect *holdback.EffectRow, now time.Time) error {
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
		if err := tx.guard(ctx, write, columns, holdback.ErrConflict); err != nil {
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

// FindLedgerByTask implements [holdback.LedgerStore].
func (s *Store) FindLedgerByTask(ctx context.Context, taskID string) (work holdback.Work, err error) {
	err = s.pool.one(ctx, "find_ledger_by_task", values{"task_id": taskID}, workRow(&work)...)
	return work, missing(err, "ledger for the task", taskID)
}

// IsFenced implements [holdback.LedgerStore].
func (s *Store) IsFenced(ctx context.Context, work holdback.Work) (fenced bool, err error) {
	err = s.pool.one(ctx, "is_fenced", workValues(work), &fenced)
	return fenced, missing(err, "ledger", work.ID)
}

// LoadEffect implements [holdback.LedgerStore].
func (s *Store) LoadEffect(ctx context.Context, work holdback.Work, key string) (holdback.EffectRow, error) {
	given, effect := workValues(work), holdback.EffectRow{Key: key}
	given["effect_key"] = key
	err := s.pool.one(ctx, "load_effect", given, &effect.Arguments, nullable(&effect.Result))
	return effect, missing(err, "effect", key)
}

// ClaimLedgers implements [holdback.LedgerStore].
func (s *Store) ClaimLedgers(ctx context.Context, due holdback.Due) ([]holdback.Work, error) {
	return all(ctx, s.pool, "claim_due_ledgers", dueValues(due), workRow)
}

// NextLedgerWake implements [holdback.LedgerStore].
func (s *Store) NextLedgerWake(ctx context.Context, now time.Time) (time.Time, error) {
	return s.pool.nextWake(ctx, "next_ledger_wake", values{"now": now.UnixMilli()})
}
