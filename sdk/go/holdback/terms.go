package holdback

import (
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// Terms say what is held for one piece of work, and on what conditions. Only Hold is required.
type Terms struct {
	// Hold is the amount, written as "1250.00 USD".
	Hold string
	// Skill is the id of the card's skill that the token is checked against.
	Skill string
	// AnySkill delegates with no Skill named, although the token would not cover some skill.
	AnySkill bool
	// Budget names the budget that the hold counts against.
	Budget string
	// Key is a business key, such as a requisition number. The same call again returns the
	// delegation that it names, whatever became of it.
	Key string
	// Supersedes is the id of the earlier attempt under Key, which must have closed. After a
	// write-off, that also takes AcceptDuplicate.
	Supersedes      string
	AcceptDuplicate bool
	// ID is minted if empty.
	ID string
	// Class is the kind of work. The default is "procurement".
	Class string
	// Exemption is "read_only" or "shared_coordinator", for work that needs no receipt.
	Exemption string
	// Settle is "on_completion", the default, or "manual", which keeps the hold on completed work
	// until [Delegation.Accept].
	Settle string
	// FeeCap is the most that the supplier may keep of undone work, written as Hold is.
	FeeCap string
	// Deadline is when the work is revoked, unless it has completed.
	Deadline time.Time
	// ConfirmWithin is how long an undo may take before it reads as unconfirmed: 5 minutes.
	ConfirmWithin time.Duration
	// StaleAfter is how long a task may stay in one state before it is escalated: 24 hours.
	StaleAfter time.Duration
	// PollAfter is the wait before the first poll: none, or 5 seconds behind a stream or push.
	PollAfter time.Duration
	// PollEvery is the longest wait between polls that are answered: 10 seconds.
	PollEvery time.Duration
	// Context is the A2A context to work in. The default is the message's, if it has one.
	Context string
	// PolicyVersion is any label, for the timeline.
	PolicyVersion string
	// Authority, if set, revokes the work's token too once an undo is owed.
	Authority *Authority
}

// Authority says how the work's token is revoked, and seen to be refused. The token must be this
// work's alone.
type Authority struct {
	// RevocationEndpoint is that of RFC 7009.
	RevocationEndpoint string
	// Surfaces are where the token works. Authority is denied once each has refused it.
	Surfaces []Surface
	// ExpiresAt is the token's own end.
	ExpiresAt time.Time
	// ProbeEvery is the longest wait between probes: 15 minutes.
	ProbeEvery time.Duration
}

// Surface is a place that takes the token. Give one of the two ways to ask it.
type Surface struct {
	Name string
	// IntrospectionEndpoint is that of RFC 7662.
	IntrospectionEndpoint string
	// ProbeURL is a harmless GET, which answers 2xx to a live token and 401 to a dead one.
	ProbeURL string
	// CacheWindow is for how long it may go on trusting an earlier answer about the token.
	CacheWindow time.Duration
}

// options gives the terms that the component takes as options, in its units.
func (t Terms) options(currency string, credentials Credentials) (_ options, err error) {
	all := options{}.
		set("context", t.Context).
		set("budget", t.Budget).
		set("key", t.Key).
		set("supersedes", t.Supersedes).
		set("accept_duplicate", t.AcceptDuplicate).
		set("exemption", t.Exemption).
		set("settle", t.Settle).
		set("deadline", core.Time{Time: t.Deadline}).
		set("confirm_within", t.ConfirmWithin.Milliseconds()).
		set("stale_after", t.StaleAfter.Milliseconds()).
		set("poll_after", t.PollAfter.Milliseconds()).
		set("poll_every", t.PollEvery.Milliseconds()).
		set("policy_version", t.PolicyVersion)
	if t.Authority != nil {
		all["authority"] = t.Authority.options().set("second_credential", !credentials.ControlToken.isZero())
	}
	if t.FeeCap != "" {
		all["fee_cap"], err = minorUnits(t.FeeCap, currency)
	}
	return all, err
}

func (a *Authority) options() options {
	surfaces := make([]options, len(a.Surfaces))
	for i, surface := range a.Surfaces {
		surfaces[i] = options{"name": surface.Name}.
			set("introspection_endpoint", surface.IntrospectionEndpoint).
			set("probe_url", surface.ProbeURL).
			set("cache_window", surface.CacheWindow.Milliseconds())
	}
	return options{"revocation_endpoint": a.RevocationEndpoint, "surfaces": surfaces}.
		set("expires_at", core.Time{Time: a.ExpiresAt}).
		set("probe_every", a.ProbeEvery.Milliseconds())
}

func minorUnits(text, currency string) (int64, error) {
	amount, err := core.ParseMoney(text)
	if err == nil && amount.Currency != currency {
		err = refuse(ErrInvalidInput, "%q is not in the hold's currency, %s", text, currency)
	}
	return amount.MinorUnits, err
}
