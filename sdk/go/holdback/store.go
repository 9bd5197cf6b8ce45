package holdback

import (
	"context"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// GateStore keeps a buyer's delegations. Package sqlstore has SQLite and PostgreSQL.
//
// Each write is one durable transaction. A read of something missing fails with [ErrNotFound].
type GateStore interface {
	// CreateDelegation saves a new delegation with its request, key and hold. It fails with
	// [ErrConflict] if the key no longer names the holder, and with [ErrBudgetExceeded].
	CreateDelegation(ctx context.Context, opening Opening) error
	// SaveDelegation saves a step with its records, result and budget delta, or fails with
	// [ErrConflict] if the stored revision is no longer the row's.
	SaveDelegation(ctx context.Context, row DelegationRow, step core.Step) error
	LoadDelegation(ctx context.Context, id string) (DelegationRow, error)
	LoadDelegationByKey(ctx context.Context, delegator, key string) (DelegationRow, error)
	// LoadPayload gives the request, and the last result or nothing.
	LoadPayload(ctx context.Context, id string) (request, result string, err error)
	LoadRecords(ctx context.Context, id string) ([]string, error)
	// ClaimDelegations takes due delegations in one of protocols, whose supplier is not busy.
	ClaimDelegations(ctx context.Context, due Due, delegator string, protocols, busy []string) ([]DelegationRow, error)
	// NextDelegationWake gives the first wake-up after now, or the zero time.
	NextDelegationWake(ctx context.Context, delegator string, now time.Time) (time.Time, error)
	SetBudget(ctx context.Context, name string, limit core.Money) error
	LoadBudget(ctx context.Context, name string) (Budget, error)
	// RevokeSupplier bars new delegations to a supplier, and gives the ids of its open ones.
	RevokeSupplier(ctx context.Context, supplier string, now time.Time) ([]string, error)
	Exposure(ctx context.Context, delegator string) ([]Exposure, error)
}

// LedgerStore keeps a supplier's ledgers, on the same terms as a [GateStore].
type LedgerStore interface {
	// InitHome gives the store the id if it has none, and returns its home.
	InitHome(ctx context.Context, id string) (core.Home, error)
	// LoadLedger gives a row with no state, and revision zero, if there is none yet.
	LoadLedger(ctx context.Context, work Work) (LedgerRow, error)
	// SaveLedger saves a step with its records and, if effect is not nil, whatever of the effect is
	// not stored yet. It fails with [ErrConflict] if the stored revision is no longer the row's.
	SaveLedger(ctx context.Context, row LedgerRow, step core.LedgerStep, effect *EffectRow, now time.Time) error
	FindLedgerByTask(ctx context.Context, taskID string) (Work, error)
	IsFenced(ctx context.Context, work Work) (bool, error)
	LoadEffect(ctx context.Context, work Work, key string) (EffectRow, error)
	ClaimLedgers(ctx context.Context, due Due) ([]Work, error)
	// NextLedgerWake gives the first wake-up after now, or the zero time.
	NextLedgerWake(ctx context.Context, now time.Time) (time.Time, error)
}

// DelegationRow is a stored delegation.
type DelegationRow struct {
	ID       string
	Revision int64
	State    core.Gate
	Budget   string
	// Supplier is needed only of ClaimDelegations.
	Supplier string
}

// Opening is all that is saved before work is sent.
type Opening struct {
	Step    core.Step
	Request string
	Budget  string
	// Key is the business key, if any, and Holder the id that it named when it was judged free.
	Key, Holder string
}

// Due asks for at most Limit rows whose wake-up has come, oldest first. Claiming moves their
// wake-up to Until, so that workers share them.
type Due struct {
	Now, Until time.Time
	Limit      int
}

// Budget is a limit and what counts against it, in minor units.
type Budget struct {
	Name, Currency                  string
	Amount, Held, Spent, WrittenOff int64
}

// Exposure sums the open delegations of one currency and obligation.
type Exposure struct {
	Currency       string
	Obligation     core.Obligation
	Held           int64
	OldestOpenedAt time.Time
}

// Work names a ledger: a delegator, and its id for the delegation.
type Work struct{ Delegator, ID string }

// LedgerRow is a stored ledger, and the home that was read with it.
type LedgerRow struct {
	Work
	Home     core.Home
	Revision int64
	State    core.Ledger
}

// EffectRow is an effect's argument and, once it has committed, its result. Both are JSON.
type EffectRow struct{ Key, Kind, Arguments, Result string }
