package core

import "time"

// Ledger is the opaque state of one piece of work at its supplier. The calling order is that of a
// [Gate]. The empty Ledger stands for none, which only Admit and Fence take.
type Ledger string

// Home is the store that a ledger lives in. Read it with the state, or after it.
type Home struct {
	// Ledger is the store's id, from [MintID]. A restore from backup must mint a new one.
	Ledger string `json:"ledger"`
	// PurgedThrough is the newest OpenedAt of any state that has been purged.
	PurgedThrough Time `json:"purged_through"`
}

// Message is a delegator's message, as far as the ledger cares.
type Message struct {
	// Delegator is whom the authenticated caller speaks for.
	Delegator string
	// Envelope is the extension's JSON value, unread. Leave it out if the message names a task.
	Envelope string
	// TaskID is the task that the message names, or that the server is about to start for it.
	TaskID string
}

func (m Message) wire() arguments {
	return arguments{"delegator": m.Delegator, "envelope": optional(m.Envelope), "task_id": optional(m.TaskID)}
}

// Address is where a message's state is stored, under its delegator.
type Address struct {
	ID string `json:"id"`
	// Compensate means that the message is for [Ledger.Fence], not [Ledger.Admit].
	Compensate bool `json:"compensate"`
}

// Intent is an effect that is about to be attempted.
type Intent struct {
	Kind string
	// Name tells several effects of one kind apart.
	Name string
	// Arguments is any text that is equal for equal arguments.
	Arguments string
	// Lease is the longest that the attempt can be in flight.
	Lease   time.Duration
	Options string
}

// LedgerView is a ledger at one moment.
type LedgerView struct {
	Delegator string `json:"delegator"`
	ID        string `json:"id"`
	TaskID    string `json:"task_id"`
	// Phase is "open", "completed", "undoing" or "receipted".
	Phase string `json:"phase"`
	// Fenced means that no effect may begin.
	Fenced bool `json:"fenced"`
	// Finished means that nothing is owed, so the state may be purged.
	Finished bool `json:"finished"`
	// Attention means that an effect is in doubt, irreversible, or failing to be undone.
	Attention bool `json:"attention"`
	OpenedAt  Time `json:"opened_at"`
	// Answer is, once fenced, the extension's JSON value for any answer.
	Answer    string `json:"answer"`
	LastError string `json:"last_error"`
	Detail    Detail `json:"detail"`
}

// Effect is what a ledger knows of one effect.
type Effect struct {
	Key    string `json:"key"`
	Kind   string `json:"kind"`
	Status string `json:"status"`
	Detail Detail `json:"detail"`
}

// LedgerStep is what one event led to.
type LedgerStep struct {
	State Ledger     `json:"state"`
	View  LedgerView `json:"view"`
	// Decision is how the caller goes on. Each method lists its own.
	Decision string        `json:"decision"`
	Actions  []Action      `json:"actions"`
	Records  []AuditRecord `json:"records"`
	WakeAt   Time          `json:"wake_at"`
}

// LedgerOutcome is what came of "stop", "undo", "verify" or "sign".
type LedgerOutcome struct {
	Ticket string `json:"ticket"`
	// Result is "done", "failed", "not_yet" or "irreversible".
	Result  string `json:"result"`
	Options string `json:"options"`
}

// MintID gives a fresh id for a store.
func MintID() (string, error) {
	return call[string]("ledger.mint_id", arguments{})
}

// Advertise gives the A2A extension entry for the supplier's card, as JSON. Keys is a JWKS.
func Advertise(home Home, issuer, keys, options string) (string, error) {
	return call[string]("ledger.advertise",
		arguments{"home": home, "issuer": issuer, "keys": keys, "options": options})
}

// Locate says where a message's state is stored. It refuses one that names another delegator.
func Locate(message Message) (Address, error) {
	return call[Address]("ledger.locate", arguments{"message": message.wire()})
}

func (l Ledger) step(function string, home Home, now time.Time, args arguments) (LedgerStep, error) {
	args["state"], args["home"], args["now"] = optional(l), home, now.UnixMilli()
	return call[LedgerStep](function, args)
}

// Admit takes work, or an answer to it. It decides "start", "resume", "repeat" or "reject".
func (l Ledger) Admit(home Home, message Message, now time.Time) (LedgerStep, error) {
	return l.step("ledger.admit", home, now, arguments{"message": message.wire()})
}

// Begin saves an intent. It decides "attempt" or "replay", or fails with [ErrFenced].
func (l Ledger) Begin(home Home, intent Intent, now time.Time) (LedgerStep, error) {
	return l.step("ledger.begin", home, now, arguments{"intent": arguments{
		"kind":      intent.Kind,
		"name":      optional(intent.Name),
		"arguments": intent.Arguments,
		"lease_ms":  intent.Lease.Milliseconds(),
		"options":   intent.Options,
	}})
}

// Report records an attempt as committed, or as definitely refused. It decides "recorded" or "late".
func (l Ledger) Report(home Home, ticket string, committed bool, now time.Time) (LedgerStep, error) {
	return l.step("ledger.report", home, now, arguments{"ticket": ticket, "committed": committed})
}

// Complete asks to complete the task. It decides "complete" or "not_yet", or fails with [ErrFenced].
func (l Ledger) Complete(home Home, now time.Time) (LedgerStep, error) {
	return l.step("ledger.complete", home, now, arguments{})
}

// Fence takes a cancel, or a message that asks for compensation. It decides "fenced" or "too_late".
func (l Ledger) Fence(home Home, message Message, now time.Time) (LedgerStep, error) {
	return l.step("ledger.fence", home, now, arguments{"message": message.wire()})
}

// Advance hands out the actions that are due. Key is the public JWK of the signer.
func (l Ledger) Advance(home Home, issuer, key string, now time.Time) (LedgerStep, error) {
	return l.step("ledger.advance", home, now, arguments{"issuer": issuer, "key": key})
}

// Reply records what came of an action.
func (l Ledger) Reply(home Home, outcome LedgerOutcome, now time.Time) (LedgerStep, error) {
	return l.step("ledger.reply", home, now, arguments{"outcome": outcome})
}

// Repair records that someone undid an effect by hand, which leads to the next receipt.
func (l Ledger) Repair(home Home, key, options string, now time.Time) (LedgerStep, error) {
	return l.step("ledger.repair", home, now, arguments{"key": key, "options": options})
}

// Inspect gives the view.
func (l Ledger) Inspect(home Home, now time.Time) (LedgerView, error) {
	return call[LedgerView]("ledger.inspect", arguments{"state": l, "home": home, "now": now.UnixMilli()})
}

// Effects lists the effects.
func (l Ledger) Effects(now time.Time) ([]Effect, error) {
	return call[[]Effect]("ledger.effects", arguments{"state": l, "now": now.UnixMilli()})
}
