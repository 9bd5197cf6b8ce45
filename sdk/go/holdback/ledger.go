package holdback

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/book"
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
	// DelegatorOf gives the delegator that a caller speaks for. The default is the authenticated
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
	*host
	book      *book.Book
	config    LedgerConfig
	publicKey string
	// reversers maps each kind of effect to its reverser.
	reversers sync.Map
	onward    atomic.Pointer[Onward]
}

// NewLedger makes a ledger on a store, which stays the caller's to close. It creates the schema
// if that is missing.
func NewLedger(ctx context.Context, store Store, config LedgerConfig) (*Ledger, error) {
	publicKey, err := publicJWK(config.Signer)
	if err != nil {
		return nil, err
	}
	opened, err := book.Open(ctx, store.DB(), store.Dialect())
	if err != nil {
		return nil, err
	}
	config.AnswerWithin = cmp.Or(config.AnswerWithin, 2*time.Second)
	l := &Ledger{
		host: newHost(config.Clock, config.Logger, config.OnRecord),
		book: opened, config: config, publicKey: publicKey,
	}
	if _, err := l.extension(ctx); err != nil {
		return nil, err
	}
	return l, nil
}

// extension gives the entry for the supplier's card, having given a new store its id.
func (l *Ledger) extension(ctx context.Context) (string, error) {
	keys, err := parseKeys(l.config.RetiredKeys)
	if err != nil {
		return "", err
	}
	keys = cmp.Or(keys, &keySet{})
	keys.Keys = append(keys.Keys, []byte(l.publicKey))
	jwks, err := canonical(keys)
	if err != nil {
		return "", err
	}
	scopes, err := canonical(options{}.set("scopes", l.config.Scopes))
	if err != nil {
		return "", err
	}
	id, err := core.MintID()
	if err != nil {
		return "", err
	}
	home, err := l.book.InitHome(ctx, id)
	if err != nil {
		return "", err
	}
	return core.Advertise(home, l.config.Issuer, jwks, scopes)
}

// ledgerEvent is one call to the component. It may be repeated, on a newer state.
type ledgerEvent func(state core.Ledger, home core.Home, now time.Time) (core.LedgerStep, error)

// apply loads a ledger, calls the component and saves the step, with the effect if one is given.
func (l *Ledger) apply(ctx context.Context, work book.Work, effect *book.EffectRow, call ledgerEvent) (core.LedgerStep, error) {
	for {
		row, err := l.book.LoadLedger(ctx, work)
		if err != nil {
			return core.LedgerStep{}, err
		}
		now := l.now()
		step, err := call(row.State, row.Home, now)
		if err != nil {
			return step, err
		}
		if err := l.book.SaveLedger(ctx, row, step, effect, now); errors.Is(err, book.ErrConflict) {
			continue
		} else if err != nil {
			return core.LedgerStep{}, err
		}
		l.saved(ctx, work, step.Records, step.WakeAt)
		return step, nil
	}
}

// complete waits until the ledger lets the task complete, or fails with [ErrFenced].
func (l *Ledger) complete(ctx context.Context, work book.Work) error {
	for {
		var step core.LedgerStep
		err := persist(ctx, outagePatience, func() (err error) {
			step, err = l.apply(ctx, work, nil, core.Ledger.Complete)
			return err
		})
		if err != nil || step.Decision == "complete" {
			return err
		}
		if !sleep(ctx, watchInterval, nil) {
			return context.Cause(ctx)
		}
	}
}

func (l *Ledger) fence(ctx context.Context, work book.Work, message core.Message) (core.LedgerStep, error) {
	return l.apply(ctx, work, nil, func(state core.Ledger, home core.Home, now time.Time) (core.LedgerStep, error) {
		return state.Fence(home, message, now)
	})
}

// awaitReceipt gives a quick undo the time to finish, and then the newest view.
func (l *Ledger) awaitReceipt(ctx context.Context, work book.Work, view core.LedgerView) core.LedgerView {
	if view.Phase != "undoing" {
		return view
	}
	waiting, cancel := context.WithTimeout(ctx, l.config.AnswerWithin)
	defer cancel()
	l.changes.await(waiting, work, watchInterval, func() bool {
		if row, err := l.book.LoadLedger(ctx, work); err == nil {
			if newer, err := row.State.Inspect(row.Home, l.now()); err == nil {
				view = newer
			}
		}
		return view.Phase != "undoing"
	})
	return view
}

// untilFenced returns true once the work's fence is up, on any replica, and false if ctx ends.
func (l *Ledger) untilFenced(ctx context.Context, work book.Work) (fenced bool) {
	l.changes.await(ctx, work, 400*time.Millisecond, func() bool {
		fenced, _ = l.book.IsFenced(ctx, work) // While the store is down no effect can begin.
		return fenced
	})
	return fenced
}
