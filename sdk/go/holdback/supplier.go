package holdback

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.opentelemetry.io/otel/attribute"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// While updates are streamed or pushed, polling is only the safety net.
const pollAfterUpdates = 3 * time.Second

// SupplierConfig says how to deal with one supplier. Everything is optional.
type SupplierConfig struct {
	Credentials
	// Scopes are the token's, separated by spaces, if they cannot be read from it.
	Scopes string
	// Keys pins the JWKS whose receipts count. Without it the keys are the card's, and are fetched
	// again when a receipt names an unknown one.
	Keys string
	// NoStreaming polls a supplier even if it can stream.
	NoStreaming bool
	// Admission holds more options of the scope check, such as "hops", "holds" and "strict".
	Admission map[string]any
}

// Terms say what is held for one piece of work, and on what conditions. Only Hold is required.
type Terms struct {
	// Hold is the amount, written as "1250.00 USD".
	Hold string
	// Skill is the id of the card's skill that the token is checked against.
	Skill string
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
	// Manual keeps the hold on completed work until [Delegation.Accept].
	Manual bool
	// FeeCap is the most that the supplier may keep of undone work, written as Hold is.
	FeeCap string
	// Deadline is when the work is revoked, unless it has completed.
	Deadline time.Time
	// ConfirmWithin is how long an undo may take before it reads as unconfirmed: 5 minutes.
	ConfirmWithin time.Duration
	// StaleAfter is how long a task may stay in one state before it is escalated: 24 hours.
	StaleAfter time.Duration
	// Authority, if set, revokes the work's token too once an undo is owed. It is the component's
	// term of that name: "revocation_endpoint", "surfaces" and so on. The token must be this work's
	// alone.
	Authority map[string]any
	// Options holds any other option of the component's terms, such as "policy_version".
	Options map[string]any
}

// Supplier is an A2A agent that work can be delegated to.
type Supplier struct {
	gate     *Gate
	config   SupplierConfig
	prepared core.Prepared
	peer     Peer
	protocol string
	// terms are the options that follow from the card.
	terms           options
	streams, pushes bool
}

// Connect reads the card of the agent at address, which is its base URL or the card's own. From
// then on the config's credentials serve all of that supplier's delegations, resumed ones too.
func (g *Gate) Connect(ctx context.Context, address string, config SupplierConfig) (*Supplier, error) {
	pinned, err := parseKeys(config.Keys)
	if err != nil {
		return nil, err
	}
	cardURL, agent, err := g.readCard(ctx, address)
	if err != nil {
		return nil, err
	}
	if agent.Terms == "" {
		return nil, refuse(ErrInvalidInput, "the card offers no JSON-RPC or REST interface")
	}
	s := &Supplier{gate: g, config: config, prepared: agent.Prepared}
	var can struct{ Streaming, Push bool }
	if err := errors.Join(agent.Terms.Decode(&s.terms), agent.Terms.Decode(&s.peer), agent.Detail.Decode(&can)); err != nil {
		return nil, err
	}
	s.protocol, _ = s.terms["protocol"].(string)
	for _, typed := range []string{"protocol", "endpoint", "supplier"} {
		delete(s.terms, typed)
	}
	if pinned != nil {
		s.terms["supplier_keys"] = pinned
	} else if s.terms["supplier_keys"] != nil {
		s.terms["card_url"] = cardURL
	}
	s.pushes = can.Push && g.push != nil && s.protocol == protocolA2A
	s.streams = can.Streaming && !config.NoStreaming && !s.pushes && s.protocol == protocolA2A
	g.keyring.connect(s)
	return s, nil
}

func (g *Gate) readCard(ctx context.Context, address string) (string, core.Agent, error) {
	card, err := url.Parse(strings.TrimSpace(address))
	if err != nil || card.Scheme != "http" && card.Scheme != "https" || card.User != nil {
		return "", core.Agent{}, refuse(ErrInvalidInput, "a supplier's address is an http or https URL, with no password in it")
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
		return "", core.Agent{}, errors.Join(fmt.Errorf("could not read the card of %s: %s", card.Host, why), ctx.Err())
	}
	agent, err := core.Prepare(outcome.Body)
	return card.String(), agent, err
}

// ID is the supplier's name, as its receipts and [Gate.RevokeIdentity] spell it.
func (s *Supplier) ID() string { return s.peer.Supplier }

// Text is a message of plain text.
func Text(text string) *a2a.Message {
	return a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text))
}

// Delegate checks the token, holds the amount, saves the request and sends it. A refusal, such as
// [ErrCapabilityScopeDivergence] or [ErrBudgetExceeded], means that nothing was held or sent.
//
// Once the delegation is saved it is returned, whatever becomes of the send. Ending ctx stops the
// wait for the supplier's first answer, and abandons nothing.
func (s *Supplier) Delegate(ctx context.Context, message *a2a.Message, terms Terms) (*Delegation, error) {
	ctx, span := startSpan(ctx, "holdback.delegate", attribute.String("holdback.supplier", s.ID()))
	defer span.End()
	request, err := storedRequest(message)
	if err != nil {
		return nil, err
	}
	credentials := s.config.Credentials
	if credentials.isZero() && s.gate.credentials != nil {
		if credentials, err = s.gate.credentials(ctx, s.peer); err != nil {
			return nil, fmt.Errorf("could not get the credentials: %w", err)
		}
	}
	whole, err := s.wholeTerms(terms, request, message.ContextID, credentials)
	if err != nil {
		return nil, err
	}
	admitted, err := s.admit(ctx, terms, credentials)
	if err != nil {
		return nil, err
	}
	id, step, err := s.gate.open(ctx, whole, Opening{Request: request, Budget: terms.Budget, Key: terms.Key})
	if err != nil {
		return nil, err
	}
	span.SetAttributes(attribute.String("holdback.id", id))
	if step != nil {
		if terms.Authority != nil {
			credentials = admitted // The token to revoke is the one sent, not a later one.
		}
		s.gate.keyring.remember(id, credentials)
		land, _ := s.gate.worker.takeOff(flight{id, "send"})
		err := s.gate.send(ctx, outgoing{step: *step, request: request, credentials: &admitted, land: land})
		s.gate.report(ctx, "record a send", id, err)
	}
	return &Delegation{s.gate, id}, nil
}

// admit judges the token, and gives credentials that send the very token that was judged.
func (s *Supplier) admit(ctx context.Context, terms Terms, credentials Credentials) (Credentials, error) {
	token, err := credentials.Token.read(ctx)
	if err != nil {
		return credentials, fmt.Errorf("could not get the token: %w", err)
	}
	credentials.Token = StaticToken(token)
	if terms.Authority != nil {
		if err := credentials.checkRevocable(ctx); err != nil {
			return credentials, err
		}
	}
	grant := core.Scopes(s.config.Scopes)
	if s.config.Scopes == "" && token != "" {
		grant = core.Token(token)
	}
	given := options{}.set("skill", terms.Skill)
	if s.pushes {
		given["uses"] = []string{"push"}
	}
	given.with(s.config.Admission)
	if terms.Authority != nil {
		given["refreshable"] = false // The work keeps the one token that it is sent with.
	}
	text, err := canonical(given)
	if err == nil {
		_, err = s.prepared.Admit(grant, text, s.gate.now())
	}
	return credentials, err
}

func (s *Supplier) wholeTerms(terms Terms, request, contextID string, credentials Credentials) (core.Terms, error) {
	hold, err := core.ParseMoney(terms.Hold)
	if err != nil {
		return core.Terms{}, err
	}
	all := options{}.with(s.terms).
		set("oversight_keys", s.gate.oversight).
		set("context", contextID).
		set("budget", terms.Budget).
		set("supersedes", terms.Supersedes).
		set("accept_duplicate", terms.AcceptDuplicate).
		set("exemption", terms.Exemption).
		set("deadline", core.Time{Time: terms.Deadline}).
		set("confirm_within", terms.ConfirmWithin.Milliseconds()).
		set("stale_after", terms.StaleAfter.Milliseconds())
	if terms.Key != "" {
		digest := sha256.Sum256([]byte(request))
		all["key"], all["payload_digest"] = terms.Key, hex.EncodeToString(digest[:])
	}
	if terms.Authority != nil {
		all["authority"] = options{"second_credential": credentials.ControlToken != nil}.with(terms.Authority)
	}
	if terms.Manual {
		all["settle"] = "manual"
	}
	if terms.FeeCap != "" {
		if all["fee_cap"], err = minorUnits(terms.FeeCap, hold.Currency); err != nil {
			return core.Terms{}, err
		}
	}
	if s.streams || s.pushes {
		all["poll_after"] = pollAfterUpdates.Milliseconds()
	}
	// The SDK acts on these too.
	for name := range terms.Options {
		if slices.Contains([]string{"authority", "budget", "key"}, name) {
			return core.Terms{}, refuse(ErrInvalidInput, "%q is a field of Terms, and not one of its Options", name)
		}
	}
	text, err := canonical(all.with(terms.Options))
	return core.Terms{
		ID: terms.ID, Protocol: s.protocol, Endpoint: s.peer.Endpoint, Delegator: s.gate.delegator,
		Supplier: s.ID(), Class: cmp.Or(terms.Class, "procurement"),
		Amount: hold.MinorUnits, Currency: hold.Currency, Options: text,
	}, err
}

func minorUnits(text, currency string) (int64, error) {
	amount, err := core.ParseMoney(text)
	if err == nil && amount.Currency != currency {
		err = refuse(ErrInvalidInput, "%q is not in the hold's currency, %s", text, currency)
	}
	return amount.MinorUnits, err
}

// open saves a new delegation, ready to send. It gives no step if the business key already names
// this same call.
func (g *Gate) open(ctx context.Context, terms core.Terms, opening Opening) (string, *core.Step, error) {
	for {
		var holder DelegationRow
		var err error
		if opening.Key != "" {
			holder, err = g.store.LoadDelegationByKey(ctx, g.delegator, opening.Key)
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			return "", nil, err
		}
		if free, err := core.Claim(holder.State, terms); err != nil || !free {
			return holder.ID, nil, err
		}
		now := g.now()
		opened, err := core.Open(terms, now)
		if err != nil {
			return "", nil, err
		}
		step, err := opened.State.Submit(now)
		if err != nil {
			return "", nil, err
		}
		step.Records = append(opened.Records, step.Records...)
		step.BudgetDelta.Held += opened.BudgetDelta.Held
		opening.Step, opening.Holder = step, holder.ID
		if err := g.store.CreateDelegation(ctx, opening); errors.Is(err, ErrConflict) {
			continue
		} else if err != nil {
			return "", nil, err
		}
		g.saved(ctx, step.View.ID, step.Records, step.WakeAt)
		return step.View.ID, &step, nil
	}
}
