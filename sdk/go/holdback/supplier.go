package holdback

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.opentelemetry.io/otel/attribute"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/book"
)

// Supplier is an A2A agent that work can be delegated to.
type Supplier struct {
	gate     *Gate
	config   SupplierConfig
	prepared core.Prepared
	peer     Peer
	// terms are the options that follow from the card and the gate.
	terms   options
	updates Updates
	// warned holds the warnings that have been logged.
	warned sync.Map
}

// Name is the supplier's name, as its receipts and [Gate.RevokeIdentity] spell it.
func (s *Supplier) Name() string { return s.peer.Supplier }

// Endpoint is where its requests go.
func (s *Supplier) Endpoint() string { return s.peer.Endpoint }

// Cooperative reports whether it speaks the compensation extension, and so can sign receipts.
func (s *Supplier) Cooperative() bool { return s.terms["cooperative"] == true }

// Updates is how news of its tasks arrives.
func (s *Supplier) Updates() Updates { return s.updates }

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
	ctx, span := startSpan(ctx, "holdback.delegate", attribute.String("holdback.supplier", s.Name()))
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
	terms.Context = cmp.Or(terms.Context, message.ContextID)
	whole, err := s.wholeTerms(terms, request, credentials)
	if err != nil {
		return nil, err
	}
	admitted, err := s.admit(ctx, terms, credentials)
	if err != nil {
		return nil, err
	}
	id, step, err := s.gate.open(ctx, whole, book.Opening{Request: request, Budget: terms.Budget, Key: terms.Key})
	if err != nil {
		return nil, err
	}
	span.SetAttributes(attribute.String("holdback.id", id))
	if step != nil {
		if terms.Authority != nil {
			s.gate.keyring.remember(id, admitted) // The token to revoke is the one sent, not a later one.
		} else if !s.config.isZero() {
			s.gate.keyring.remember(id, credentials)
		}
		land, _ := s.gate.worker.takeOff(flight{id, "send"})
		err := s.gate.send(ctx, outgoing{step: *step, request: request, credentials: &admitted, land: land})
		s.gate.report(ctx, "record a send", id, err)
	}
	return &Delegation{s.gate, id}, nil
}

func (s *Supplier) wholeTerms(terms Terms, request string, credentials Credentials) (core.Terms, error) {
	hold, err := core.ParseMoney(terms.Hold)
	if err != nil {
		return core.Terms{}, err
	}
	agreed, err := terms.options(hold.Currency, credentials)
	if err != nil {
		return core.Terms{}, err
	}
	if terms.Key != "" {
		agreed["payload_digest"] = digest(request)
	}
	text, err := canonical(options{}.with(s.terms).with(agreed))
	return core.Terms{
		ID: terms.ID, Protocol: s.peer.Protocol, Endpoint: s.Endpoint(), Delegator: s.gate.delegator,
		Supplier: s.Name(), Class: cmp.Or(terms.Class, "procurement"),
		Amount: hold.MinorUnits, Currency: hold.Currency, Options: text,
	}, err
}
