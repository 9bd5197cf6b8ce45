package holdback

import (
	"context"
	"fmt"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// Admission is what the scope check is told besides the card and the token.
type Admission struct {
	// Holds are the schemes without scopes, such as an API key, that the buyer holds.
	Holds []string
	// Require has the scopes that the card does not state, by operation, such as "cancel".
	Require map[string][]string
	// Hops is the chain that the token came down, first holder first, for a refusal to name.
	Hops []Hop
	// Aliases has, for a granted scope, the scopes that it also stands for.
	Aliases map[string][]string
	// Strict enforces a card that declares only A2A 0.x.
	Strict bool
	// Others are cards for a refusal to suggest, if they would admit the token.
	Others []core.Prepared
}

// Hop is an earlier holder of the token, and the scopes that it passed on.
type Hop struct {
	Name   string
	Scopes []string
}

// admit judges the tokens, and gives credentials that send the very token that was judged.
func (s *Supplier) admit(ctx context.Context, terms Terms, credentials Credentials) (Credentials, error) {
	var hops []options
	for _, hop := range s.config.Hops {
		hops = append(hops, options{"name": hop.Name, "scopes": append([]string{}, hop.Scopes...)})
	}
	work := options{}.set("skill", terms.Skill).set("any_skill", terms.AnySkill).set("hops", hops)
	// Work with an authority keeps the one token that it is sent with.
	credentials.Token.refreshes = credentials.Token.refreshes && terms.Authority == nil
	token, err := s.judge(ctx, credentials.Token, terms.Deadline, work)
	credentials.Token = StaticToken(token)
	if err == nil && !credentials.ControlToken.isZero() {
		// It starts no skill and came down no chain, but it reads, cancels and compensates.
		_, err = s.judge(ctx, credentials.ControlToken, terms.Deadline, options{"any_skill": true})
	}
	if err == nil && terms.Authority != nil {
		err = credentials.checkRevocable(ctx)
	}
	return credentials, err
}

func (s *Supplier) judge(ctx context.Context, source Token, horizon time.Time, asked options) (token string, err error) {
	if token, err = source.read(ctx); err != nil {
		return "", fmt.Errorf("could not get the token: %w", err)
	}
	grant := core.Scopes(s.config.Scopes)
	if s.config.Scopes == "" && token != "" {
		grant = core.Token(token)
	}
	if s.updates == Push {
		asked["uses"] = []string{"push"}
	}
	text, err := canonical(asked.
		set("holds", s.config.Holds).set("require", s.config.Require).set("aliases", s.config.Aliases).
		set("strict", s.config.Strict).set("others", s.config.Others).
		set("horizon", core.Time{Time: horizon}).set("refreshable", source.refreshes))
	if err != nil {
		return "", err
	}
	decision, err := s.prepared.Admit(grant, text, s.gate.now())
	if err == nil {
		s.warn(ctx, decision)
	}
	return token, err
}

// warn logs each warning about this supplier once.
func (s *Supplier) warn(ctx context.Context, decision core.Decision) {
	var detail struct {
		Message  string
		Warnings []string
	}
	_ = decision.Detail.Decode(&detail) // The component wrote it.
	for _, warning := range append(detail.Warnings, detail.Message) {
		if _, repeated := s.warned.LoadOrStore(warning, nil); warning != "" && !repeated {
			s.gate.log.WarnContext(ctx, "holdback: admitted with a warning", "warning", warning)
		}
	}
}
