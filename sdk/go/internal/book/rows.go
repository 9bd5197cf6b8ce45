package book

import (
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// DelegationRow is a stored delegation.
type DelegationRow struct {
	ID       string
	Revision int64
	State    core.Gate
	Budget   string
	// Supplier is given only by ClaimDelegations.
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
	Name, Currency                 string
	Limit, Held, Spent, WrittenOff int64
}

// Available is what is left for new holds.
func (b Budget) Available() int64 { return b.Limit - b.Held - b.Spent - b.WrittenOff }

// Exposure sums the open delegations of one currency and obligation.
type Exposure struct {
	Currency       string
	Obligation     core.Obligation
	Held           int64
	OldestOpenedAt time.Time
}

// Child is an onward delegation, and its business key.
type Child struct{ ID, Key string }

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
