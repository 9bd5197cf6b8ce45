package holdback

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// Updates is how news of a task arrives. Polling always goes on, as the safety net.
type Updates string

// The ways, in the order of preference.
const (
	Push   Updates = "push"
	Stream Updates = "stream"
	Poll   Updates = "poll"
)

// While updates are streamed or pushed, polling is only the safety net.
const pollAfterUpdates = 5 * time.Second

// SupplierConfig says how to deal with one supplier. Everything is optional.
type SupplierConfig struct {
	Credentials
	Admission
	// Scopes are the token's, separated by spaces, if they cannot be read from it.
	Scopes string
	// Keys pins the JWKS whose receipts count. Without it the keys are the card's, and are fetched
	// again when a receipt names an unknown one.
	Keys string
	// Card is the card's JSON, if you have it already. Nothing is fetched, then or later.
	Card string
	// Updates defaults to the first way that is possible.
	Updates Updates
}

// Connect reads the card of the agent at address, which is its base URL or the card's own. From
// then on the config's credentials serve all of that supplier's delegations, resumed ones too.
func (g *Gate) Connect(ctx context.Context, address string, config SupplierConfig) (*Supplier, error) {
	pinned, err := parseKeys(config.Keys)
	if err != nil {
		return nil, err
	}
	cardURL, card := "", config.Card
	if card == "" {
		if cardURL, card, err = g.readCard(ctx, address); err != nil {
			return nil, err
		}
	}
	agent, err := core.Prepare(card)
	if err != nil {
		return nil, err
	}
	if agent.Terms == "" {
		return nil, refuse(ErrInvalidInput, "the card offers no JSON-RPC or REST interface")
	}
	s := &Supplier{gate: g, config: config, prepared: agent.Prepared}
	if err := errors.Join(agent.Terms.Decode(&s.terms), agent.Terms.Decode(&s.peer)); err != nil {
		return nil, err
	}
	for _, typed := range []string{"protocol", "endpoint", "supplier"} {
		delete(s.terms, typed)
	}
	if pinned != nil {
		s.terms["supplier_keys"] = pinned
	} else if s.terms["supplier_keys"] != nil {
		s.terms.set("card_url", cardURL)
	}
	if s.updates, err = g.chooseUpdates(config.Updates, s.peer.Protocol, agent.Detail); err != nil {
		return nil, err
	}
	if s.updates != Poll {
		s.terms["poll_after"] = pollAfterUpdates.Milliseconds()
	}
	s.terms.set("oversight_keys", g.oversight)
	g.keyring.connect(s)
	return s, nil
}

func (g *Gate) readCard(ctx context.Context, address string) (cardURL, text string, err error) {
	card, err := url.Parse(strings.TrimSpace(address))
	if err != nil || card.Scheme != "http" && card.Scheme != "https" || card.User != nil {
		return "", "", refuse(ErrInvalidInput, "a supplier's address is an http or https URL, with no password in it")
	}
	if !strings.HasSuffix(card.Path, ".json") {
		card = card.JoinPath(".well-known", "agent-card.json")
	}
	outcome := g.exchange(ctx, core.View{}, &core.HTTPRequest{Method: http.MethodGet, URL: card.String(), Credential: "none"})
	if outcome.Status != http.StatusOK {
		why := outcome.Body
		if outcome.Status != 0 {
			why = fmt.Sprintf("HTTP %d", outcome.Status)
		}
		return "", "", errors.Join(fmt.Errorf("could not read the card of %s: %s", card.Host, why), ctx.Err())
	}
	return card.String(), outcome.Body, nil
}

// chooseUpdates gives the way that is wanted, or with none the best that is possible.
func (g *Gate) chooseUpdates(wanted Updates, protocol string, card core.Detail) (Updates, error) {
	var can struct{ Streaming, Push bool }
	err := card.Decode(&can)
	possible := map[Updates]bool{
		Push:   can.Push && g.webhook != nil && protocol == protocolA2A,
		Stream: can.Streaming && protocol == protocolA2A,
		Poll:   true,
	}
	for _, way := range []Updates{Push, Stream, Poll} {
		if possible[way] && (wanted == "" || wanted == way) {
			return way, err
		}
	}
	return "", refuse(ErrInvalidInput, "Updates cannot be %q here: the card must offer it in A2A 1.0, and push needs a Webhook", wanted)
}
