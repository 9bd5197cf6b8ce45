package holdback

import (
	"maps"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/host"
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
	// Booking, if set, has more budgets, and labels.
	Booking *Booking
	// Actor is who asks for the work: a person or an agent.
	Actor string
	// Reference is the supplier's own, if it is known already, as a quote's number is.
	Reference string
	// Summary is what is ordered, in a few words. The default is taken from the request.
	Summary string
	// Reader names one of [GateConfig.Recipes], whose Price and Ref read the work's result.
	Reader string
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
	// SendWithin is how long one send may take, before it is cut and left in doubt: 5 minutes.
	SendWithin time.Duration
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
	// RevokeOnStop revokes the work, unless it has been paid for, if the context is canceled during
	// the call, or during Result or Settled on the handle that it gives. They then fail with
	// [context.Canceled]. A deadline that passes only ends the wait.
	RevokeOnStop bool
}

// Booking says where a hold is counted. It is apart so that [Terms] can be compared with ==.
type Booking struct {
	// Budgets are more that the hold counts against: all of them, or it is refused.
	Budgets []string
	// Labels are the buyer's own names for the work, such as a cost centre.
	Labels map[string]string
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

func (t Terms) wire() object {
	budgets, labels := []string{}, map[string]string{} // The engine takes no null for them.
	if t.Booking != nil {
		budgets = append(budgets, t.Booking.Budgets...)
		maps.Copy(labels, t.Booking.Labels)
	}
	return object{
		"hold":             t.Hold,
		"skill":            host.Optional(t.Skill),
		"any_skill":        t.AnySkill,
		"budget":           host.Optional(t.Budget),
		"budgets":          budgets,
		"labels":           labels,
		"actor":            host.Optional(t.Actor),
		"reference":        host.Optional(t.Reference),
		"summary":          host.Optional(t.Summary),
		"reader":           host.Optional(t.Reader),
		"key":              host.Optional(t.Key),
		"supersedes":       host.Optional(t.Supersedes),
		"accept_duplicate": t.AcceptDuplicate,
		"id":               host.Optional(t.ID),
		"class":            host.Optional(t.Class),
		"exemption":        host.Optional(t.Exemption),
		"settle":           host.Optional(t.Settle),
		"fee_cap":          host.Optional(t.FeeCap),
		"deadline":         core.Time{Time: t.Deadline},
		"send_within":      millis(t.SendWithin),
		"confirm_within":   millis(t.ConfirmWithin),
		"stale_after":      millis(t.StaleAfter),
		"poll_after":       millis(t.PollAfter),
		"poll_every":       millis(t.PollEvery),
		"context":          host.Optional(t.Context),
		"policy_version":   host.Optional(t.PolicyVersion),
		"authority":        t.Authority.wire(),
	}
}

func (a *Authority) wire() object {
	if a == nil {
		return nil
	}
	surfaces := make([]object, len(a.Surfaces))
	for i, surface := range a.Surfaces {
		surfaces[i] = object{
			"name":                   surface.Name,
			"introspection_endpoint": host.Optional(surface.IntrospectionEndpoint),
			"probe_url":              host.Optional(surface.ProbeURL),
			"cache_window":           millis(surface.CacheWindow),
		}
	}
	return object{
		"revocation_endpoint": a.RevocationEndpoint,
		"surfaces":            surfaces,
		"expires_at":          core.Time{Time: a.ExpiresAt},
		"probe_every":         millis(a.ProbeEvery),
	}
}

// millis leaves a zero duration to the engine's default.
func millis(duration time.Duration) *int64 { return host.Optional(duration.Milliseconds()) }
