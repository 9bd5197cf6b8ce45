package core

import "time"

// Gate is the opaque state of one delegation.
//
// Load it, call one method, and save the step in one transaction if the stored revision is still
// the one loaded. Only then perform the actions, and feed each outcome to [Gate.Report]. At WakeAt,
// call [Gate.Advance].
type Gate string

// Terms say what is delegated, to whom, and whose evidence counts.
type Terms struct {
	// ID is minted if empty, and never reused.
	ID        string `json:"id"`
	Protocol  string `json:"protocol"`
	Endpoint  string `json:"endpoint"`
	Delegator string `json:"delegator"`
	Supplier  string `json:"supplier"`
	Class     string `json:"class"`
	// Amount is in minor units of Currency.
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
	Options  string `json:"options"`
}

func (t Terms) wire() any {
	return struct {
		Terms
		ID *string `json:"id"`
	}{t, optional(t.ID)}
}

// TaskState is what is known of the supplier's task.
type TaskState string

// The states of a task.
const (
	TaskUnsent      TaskState = "unsent"
	TaskInDoubt     TaskState = "in_doubt"
	TaskWorking     TaskState = "working"
	TaskInterrupted TaskState = "interrupted"
	TaskCompleted   TaskState = "completed"
	TaskFailed      TaskState = "failed"
	TaskCanceled    TaskState = "canceled"
	TaskRejected    TaskState = "rejected"
	TaskGone        TaskState = "gone"
)

// Ended reports whether the task has stopped. That says nothing of its effects.
func (s TaskState) Ended() bool {
	return s == TaskCompleted || s == TaskFailed || s == TaskCanceled || s == TaskRejected || s == TaskGone
}

// Obligation is what is owed on the hold.
type Obligation string

// The states of an obligation.
const (
	ObligationOpen                          Obligation = "open"
	ObligationRevocationPendingCompensation Obligation = "revocation_pending_compensation"
	ObligationCompensationUnconfirmed       Obligation = "compensation_unconfirmed"
	ObligationEscalated                     Obligation = "escalated"
	ObligationClosed                        Obligation = "closed"
)

// Authority is whether the work's token still lets calls in.
type Authority string

// The states of authority.
const (
	AuthorityUntracked Authority = "untracked"
	AuthorityGranted   Authority = "granted"
	AuthorityRevoking  Authority = "revoking"
	AuthorityDenied    Authority = "denied"
)

// View is a delegation at one moment. Held + Spent + WrittenOff + Released is always Amount.
type View struct {
	ID         string     `json:"id"`
	Protocol   string     `json:"protocol"`
	Delegator  string     `json:"delegator"`
	Supplier   string     `json:"supplier"`
	Task       TaskState  `json:"task"`
	TaskID     string     `json:"task_id"`
	Obligation Obligation `json:"obligation"`
	Authority  Authority  `json:"authority"`
	// Reason is why the obligation closed. It is empty until then.
	Reason string `json:"reason"`
	// Disputed means that later evidence contradicts the settlement.
	Disputed   bool   `json:"disputed"`
	Currency   string `json:"currency"`
	Amount     int64  `json:"amount"`
	Held       int64  `json:"held"`
	Spent      int64  `json:"spent"`
	WrittenOff int64  `json:"written_off"`
	Released   int64  `json:"released"`
	OpenedAt   Time   `json:"opened_at"`
	LastError  string `json:"last_error"`
	Detail     Detail `json:"detail"`
}

// Basis is what the close rests on: "signed" (a receipt), "observed" (a read-back, or a refusal),
// "assumed" (a lease that ran out) or "ruled". It is empty until then.
func (v View) Basis() string { return v.detail().Basis }

// Total is what it has cost in all, with any overrun, return or correction since the close.
func (v View) Total() int64 { return v.detail().Total }

// Approval is what became of the latest request for one: "awaited", "approved", "denied" or
// "lapsed". It is empty if there was none.
func (v View) Approval() string { return v.detail().Approval.State }

// Needs says why a person should look at it.
func (v View) Needs() []string { return v.detail().Needs }

// Actor is who asked for the work.
func (v View) Actor() string { return v.detail().Actor }

// Labels are the buyer's own names for it.
func (v View) Labels() map[string]string { return v.detail().Labels }

// References are the supplier's own.
func (v View) References() []string { return v.detail().References }

type viewDetail struct {
	Basis, Actor      string
	Total             int64
	Approval          struct{ State string }
	Needs, References []string
	Labels            map[string]string
}

func (v View) detail() viewDetail {
	detail := viewDetail{Total: v.Spent + v.WrittenOff}
	_ = v.Detail.Decode(&detail) // The component wrote it.
	return detail
}

// BudgetDelta is what to add to the budget's totals.
type BudgetDelta struct {
	Held       int64 `json:"held"`
	Spent      int64 `json:"spent"`
	WrittenOff int64 `json:"written_off"`
}

// Step is what one event led to.
type Step struct {
	State       Gate          `json:"state"`
	View        View          `json:"view"`
	Actions     []Action      `json:"actions"`
	Records     []AuditRecord `json:"records"`
	BudgetDelta BudgetDelta   `json:"budget_delta"`
	// Result, if not empty, is the peer's whole task or answer. It replaces the stored one.
	Result string `json:"result"`
	// WakeAt is zero if time alone will change nothing.
	WakeAt Time `json:"wake_at"`
}

// Outcome is what came of an action.
type Outcome struct {
	Ticket string
	// Status is the HTTP status, or zero if there was no answer.
	Status int
	// Body is the answer, unread. With no answer it says why; that is stored, so no credential.
	Body string
	// Challenge is the WWW-Authenticate header.
	Challenge string
}

func (o Outcome) wire() arguments {
	return arguments{"ticket": o.Ticket, "status": optional(o.Status), "body": o.Body, "challenge": optional(o.Challenge)}
}

// Ruling is oversight's decision on an obligation that evidence cannot close.
type Ruling struct {
	// By is who rules: a person, or a reconciliation job.
	By string `json:"by"`
	// Verdict is "write_off", "undone" or "keep".
	Verdict string `json:"verdict"`
	// Amount is what is written off or kept. Nil means all of the hold.
	Amount *int64 `json:"amount"`
	Reason string `json:"reason"`
}

// Open holds the amount. Nothing is sent until [Gate.Submit].
func Open(terms Terms, now time.Time) (Step, error) {
	return call[Step]("gate.open", arguments{"terms": terms.wire(), "now": now.UnixMilli()})
}

// Claim reports whether the business key in terms is free. The holder is the state that the key
// names now, or empty. False means that this is the same call again.
func Claim(holder Gate, terms Terms) (bool, error) {
	return call[bool]("gate.claim", arguments{"holder": optional(holder), "terms": terms.wire()})
}

func (g Gate) step(function string, now time.Time, args arguments) (Step, error) {
	args["state"], args["now"] = g, now.UnixMilli()
	return call[Step](function, args)
}

// Submit hands out "send". Save the request with it.
func (g Gate) Submit(now time.Time) (Step, error) {
	return g.step("gate.submit", now, arguments{})
}

// Answer hands out "answer", for a task that is not ended and owes no undo.
func (g Gate) Answer(now time.Time) (Step, error) {
	return g.step("gate.answer", now, arguments{})
}

// Advance hands out the actions that are due.
func (g Gate) Advance(now time.Time) (Step, error) {
	return g.step("gate.advance", now, arguments{})
}

// Request makes the latest "send" or "answer", which ticket names, whole with the host's own
// message: a JSON object. For A2A and MCP the action then has a Request.
func (g Gate) Request(ticket, message string) (Action, error) {
	return call[Action]("gate.request", arguments{"state": g, "ticket": ticket, "message": message})
}

// Report records what came of an action, and never fails for what a peer sent. The status must be
// that of the action's own request, since some show that a send did not start. So does the option
// "failure" with "unreachable" or "unsendable". The others are "retry_after" and "attempt".
func (g Gate) Report(outcome Outcome, options string, now time.Time) (Step, error) {
	return g.step("gate.report", now, arguments{"outcome": outcome.wire(), "options": options})
}

// Reply is [Gate.Report] for a host that cannot vouch for a status. If it fails, feed its message
// back as no answer.
func (g Gate) Reply(outcome Outcome, now time.Time) (Step, error) {
	return g.step("gate.reply", now, arguments{"outcome": outcome.wire()})
}

// Observe records a stream or push message about the known task.
func (g Gate) Observe(body string, now time.Time) (Step, error) {
	return g.step("gate.observe", now, arguments{"body": body})
}

// Revoke makes an undo owed. The hold stays.
func (g Gate) Revoke(options string, now time.Time) (Step, error) {
	return g.step("gate.revoke", now, arguments{"options": options})
}

// Accept pays for a completed or gone task: amount of the hold, or all of it if amount is nil.
func (g Gate) Accept(amount *int64, now time.Time) (Step, error) {
	return g.step("gate.accept", now, arguments{"amount": amount})
}

// Present takes a receipt or a ruling, as a compact JWS.
func (g Gate) Present(jws string, now time.Time) (Step, error) {
	return g.step("gate.present", now, arguments{"jws": jws})
}

// RevokeIdentity stops trusting the supplier: an undo is owed, and its receipts no longer count.
func (g Gate) RevokeIdentity(options string, now time.Time) (Step, error) {
	return g.step("gate.revoke_identity", now, arguments{"options": options})
}

// Rekey replaces pinned keys.
func (g Gate) Rekey(options string, now time.Time) (Step, error) {
	return g.step("gate.rekey", now, arguments{"options": options})
}

// Retry forgets the backoff, so that whatever is owed is due at once.
func (g Gate) Retry(now time.Time) (Step, error) {
	return g.step("gate.retry", now, arguments{})
}

// Inspect gives the view.
func (g Gate) Inspect(now time.Time) (View, error) {
	return call[View]("gate.inspect", arguments{"state": g, "now": now.UnixMilli()})
}

// Release gives the settled view, or [ErrCompensationUnconfirmed] until there is one.
func (g Gate) Release(now time.Time) (View, error) {
	return call[View]("gate.release", arguments{"state": g, "now": now.UnixMilli()})
}

// Explain says what would close the obligation, a sentence for each way.
func (g Gate) Explain(now time.Time) ([]string, error) {
	return call[[]string]("gate.explain", arguments{"state": g, "now": now.UnixMilli()})
}

// DraftRuling gives the signing input of a ruling, for the oversight key (a public JWK). Sign it,
// [Seal] it and present it.
func (g Gate) DraftRuling(ruling Ruling, key string, now time.Time) (string, error) {
	return call[string]("gate.draft_ruling",
		arguments{"state": g, "ruling": ruling, "key": key, "now": now.UnixMilli()})
}

// TimelineRow gives the delegation's timeline, as one JSON object.
func (g Gate) TimelineRow() (string, error) {
	return call[string]("timeline.row", arguments{"state": g})
}

// TimelineMetrics gives the intervals and rates over rows, one JSON object a line.
func TimelineMetrics(rows, options string) (string, error) {
	return call[string]("timeline.metrics", arguments{"rows": rows, "options": options})
}
