package holdback

import (
	"context"
	"crypto"
	"log/slog"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

// LedgerConfig describes a supplier. Issuer and Signer are required.
type LedgerConfig struct {
	// Issuer is the supplier's name, as its receipts give it.
	Issuer string
	// Signer signs the receipts: a [SigningKey], or any Ed25519 or P-256 signer, such as a KMS's.
	Signer crypto.Signer
	// RetiredKeys is a JWKS of earlier keys, whose receipts may still be asked for.
	RetiredKeys string
	// Scopes tells buyers what each operation needs, as in {"cancel": {"tasks:write"}}.
	Scopes map[string][]string
	// DelegatorOf gives the delegator that an A2A caller speaks for. The default is the authenticated
	// user's name. A caller for whom it gives no name is refused.
	DelegatorOf func(context.Context, *a2asrv.CallContext) (string, error)
	// TrustMessage lets such a caller speak for whichever delegator it names. Anyone who can reach
	// the agent can then undo anyone's work.
	TrustMessage bool
	// GrantOf gives a caller's scopes. A task fails, and does not ask for input, if they would not
	// let its creator answer. The default reads the bearer token.
	GrantOf func(*a2asrv.CallContext) core.Grant
	// SkillOf gives the skill whose scopes that takes. The default is the card's only skill, if it
	// has just one.
	SkillOf func(*a2a.Message) string
	// AnswerWithin is how long an answer waits for a quick undo's receipt. The default is 2 seconds.
	AnswerWithin time.Duration
	// Clock defaults to [time.Now].
	Clock func() time.Time
	// OnRecord is called for each audit record, after it is saved. The event "late_commit" means
	// that an effect landed after its undo began: alert someone.
	OnRecord func(AuditRecord)
	// Logger hears of failures in the background, such as an undo's.
	Logger *slog.Logger
}

// Ledger is a supplier's side: it records effects, undoes them and signs for it.
type Ledger struct {
	host      *host.Host
	config    LedgerConfig
	publicKey string
	// reversers maps each kind of effect to the host.HandlerFunc that undoes it and reads it back.
	reversers sync.Map
}

func init() { host.Of = func(ledger any) *host.Host { return ledger.(*Ledger).host } }

// NewLedger makes a ledger on a store, which stays the caller's to close. It creates the schema
// if that is missing, and migrates an older one.
func NewLedger(ctx context.Context, store Store, config LedgerConfig) (_ *Ledger, err error) {
	l := &Ledger{config: config}
	if l.publicKey, err = publicJWK(config.Signer); err != nil {
		return nil, err
	}
	hosting := host.Config{Clock: config.Clock, Logger: config.Logger, OnRecord: config.OnRecord, Signer: config.Signer, Reverse: l.reverse}
	if hosting.Store, err = storeForHost(store); err != nil {
		return nil, err
	}
	if l.host, err = host.Open(ctx, hosting, "ledger", l.settings(0)); err != nil {
		return nil, err
	}
	// A bad issuer, key or scope is refused now, and not at the first request.
	if _, err := l.Extension(ctx); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Ledger) settings(acceptAfter time.Duration) object {
	settings := object{
		"issuer":        l.config.Issuer,
		"key":           l.publicKey,
		"retired_keys":  host.Optional(l.config.RetiredKeys),
		"trust_message": l.config.TrustMessage,
	}
	for name, duration := range map[string]time.Duration{"answer_within": l.config.AnswerWithin, "accept_after": acceptAfter} {
		if duration != 0 {
			settings[name] = max(duration.Milliseconds(), 0)
		}
	}
	return settings
}

func supplierCommand(name string, arguments object) object {
	return object{"supplier": object{name: arguments}}
}

func (l *Ledger) run(ctx context.Context, name string, arguments object, reply any) error {
	return l.host.Run(ctx, host.Request{Command: supplierCommand(name, arguments)}, reply)
}

// Run is the worker: it undoes fenced work, reads it back and signs the receipts. Declare every
// [Effect] first. Any number of processes may run one on the same store.
//
// It outlasts a damaged blob and a store that is down, which it logs. It returns once ctx has
// ended, and its handlers have returned or run out of time.
func (l *Ledger) Run(ctx context.Context) { l.host.Work(ctx) }

// RunDue is one pass of the worker, as [Gate.RunDue] is.
func (l *Ledger) RunDue(ctx context.Context) (next time.Time, err error) { return l.host.RunDue(ctx) }

// Extension gives the extension's entry, for a control plane other than A2A to publish. Its "params"
// hold the issuer, the keys and the store's id.
func (l *Ledger) Extension(ctx context.Context) (core.Detail, error) {
	var reply struct{ Entry core.Detail }
	err := l.run(ctx, "advertise", object{"scopes": l.config.Scopes}, &reply)
	return reply.Entry, err
}

// SpeaksFor gives the delegator behind a call, or fails with [ErrNotAllowed]. The caller is the
// authenticated name, if there is one, and claimed is the delegator that its envelope names.
func (l *Ledger) SpeaksFor(ctx context.Context, caller, claimed string) (string, error) {
	var reply struct{ Delegator string }
	err := l.run(ctx, "identify", object{"caller": host.Optional(caller), "claimed": host.Optional(claimed)}, &reply)
	return reply.Delegator, err
}

// Admit takes work that came by any control plane. Act on its Decision.
//
// With no envelope, the message belongs to the work that owns the task, or else is new work that was
// sent without the extension. Work with an envelope that is answered at once needs no task.
func (l *Ledger) Admit(ctx context.Context, message core.Message) (*Work, error) {
	admitted, err := l.admit(ctx, message)
	return l.work(admitted), err
}

func (l *Ledger) admit(ctx context.Context, message core.Message) (admitted *admission, err error) {
	err = l.run(ctx, "admit", object{
		"delegator": message.Delegator, "envelope": host.Optional(message.Envelope), "task_id": host.Optional(message.TaskID),
	}, &admitted)
	return admitted, err
}

// Compensate takes an envelope that asks for compensation. It gives the extension's value for the
// reply: the receipt, or that one is pending.
func (l *Ledger) Compensate(ctx context.Context, message core.Message) (core.Detail, error) {
	var reply struct{ Answer core.Detail }
	err := l.run(ctx, "compensate", object{"delegator": message.Delegator, "envelope": message.Envelope}, &reply)
	return reply.Answer, err
}

// WorkOf gives the work that owns a task, or fails with [ErrNotFound]. Check its Delegator before
// acting for a caller.
func (l *Ledger) WorkOf(ctx context.Context, taskID string) (*Work, error) {
	var reply struct{ Found *admission }
	err := l.run(ctx, "work_of", object{"task_id": taskID}, &reply)
	if err == nil && reply.Found == nil {
		err = refuse(ErrNotFound, "no work owns the task %q", taskID)
	}
	return l.work(reply.Found), err
}
