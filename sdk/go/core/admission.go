package core

import "time"

// Grant is what a caller holds. Make one with [Scopes] or [Token]. The zero Grant holds nothing.
type Grant struct {
	// Behind a pointer, so that printing a Grant does not print a token.
	token  *string
	scopes string
}

// Scopes is a grant of scopes, separated by white space.
func Scopes(scopes string) Grant { return Grant{scopes: scopes} }

// Token is a JWT, an introspection or token response, or an opaque token. It is read, not verified.
func Token(token string) Grant { return Grant{token: &token} }

// Reveal gives the grant, token and all, as a request to [Run] spells it.
func (g Grant) Reveal() map[string]string {
	if g.token != nil {
		return map[string]string{"token": *g.token}
	}
	return map[string]string{"scopes": g.scopes}
}

// Prepared is an agent card, read once into an opaque value.
type Prepared string

// Agent is what a card says.
type Agent struct {
	Prepared Prepared `json:"prepared"`
	// Terms are the gate's terms that follow from the card. They are empty if it offers no
	// JSON-RPC or REST interface.
	Terms  Detail `json:"terms"`
	Detail Detail `json:"detail"`
}

// Decision is the judgement on a grant.
type Decision struct {
	// Verdict is "covered", "undeclared", "advisory" or "refused".
	Verdict string `json:"verdict"`
	// Missing is the fewest scopes that would do, sorted.
	Missing []string `json:"missing"`
	Detail  Detail   `json:"detail"`
}

// Prepare reads an A2A agent card of any version.
func Prepare(card string) (Agent, error) {
	return call[Agent]("admission.prepare", arguments{"card": card})
}

func (p Prepared) with(grant Grant, options string, now time.Time) arguments {
	return arguments{"prepared": p, "grant": grant.Reveal(), "options": options, "now": now.UnixMilli()}
}

// Check judges a grant. A refusal is a verdict, not an error.
func (p Prepared) Check(grant Grant, options string, now time.Time) (Decision, error) {
	return call[Decision]("admission.check", p.with(grant, options, now))
}

// Admit is Check before delegating: a refusal is [ErrCapabilityScopeDivergence].
func (p Prepared) Admit(grant Grant, options string, now time.Time) (Decision, error) {
	return call[Decision]("admission.admit", p.with(grant, options, now))
}

// Attenuate gives the smallest set of the grant's scopes that is safe to pass on.
func (p Prepared) Attenuate(grant Grant, options string, now time.Time) ([]string, error) {
	return call[[]string]("admission.attenuate", p.with(grant, options, now))
}

// MayInterrupt tells a server whether a task's creator could read and answer input-required.
func (p Prepared) MayInterrupt(grant Grant, options string, now time.Time) (bool, error) {
	return call[bool]("admission.may_interrupt", p.with(grant, options, now))
}
