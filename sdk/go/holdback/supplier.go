package holdback

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"

	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

// Supplier is an A2A agent or an MCP server that work can be delegated to.
type Supplier struct {
	gate        *Gate
	credentials *host.Credentials
	connected   struct {
		Connection, Name, Endpoint string
		Cooperative                bool
		Updates                    Updates
	}
}

// Name is the supplier's name, as its receipts and [Gate.RevokeIdentity] spell it.
func (s *Supplier) Name() string { return s.connected.Name }

// Endpoint is where its requests go.
func (s *Supplier) Endpoint() string { return s.connected.Endpoint }

// Cooperative reports whether it speaks the compensation extension, and so can sign receipts.
func (s *Supplier) Cooperative() bool { return s.connected.Cooperative }

// Updates is how news of its tasks arrives.
func (s *Supplier) Updates() Updates { return s.connected.Updates }

// Text is a message of plain text.
func Text(text string) *a2a.Message {
	return a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text))
}

// Data is a structured message: one part, which holds the value as JSON.
func Data(value any) *a2a.Message {
	return a2a.NewMessage(a2a.MessageRoleUser, a2a.NewDataPart(value))
}

// Delegate checks the token, holds the amount, saves the request and sends it. A refusal, such as
// [ErrCapabilityScopeDivergence] or [ErrBudgetExceeded], means that nothing was held or sent.
//
// Once the delegation is saved it is returned, whatever becomes of the send. Ending ctx stops the
// wait for the supplier's first answer, and abandons nothing unless [Terms.RevokeOnStop] is set.
func (s *Supplier) Delegate(ctx context.Context, message *a2a.Message, terms Terms) (*Delegation, error) {
	return s.delegate(ctx, message, terms, "")
}

// Call is [Supplier.Delegate] for an MCP server's tool. The arguments are written as a JSON object.
func (s *Supplier) Call(ctx context.Context, tool string, arguments any, terms Terms) (*Delegation, error) {
	return s.delegate(ctx, toolCall{tool, arguments}, terms, "")
}

type toolCall struct {
	Name      string `json:"name"`
	Arguments any    `json:"arguments,omitempty"`
}

func (s *Supplier) delegate(ctx context.Context, message any, terms Terms, follows string) (*Delegation, error) {
	work, err := s.work(message, terms, follows)
	if err != nil {
		return nil, err
	}
	return s.gate.open(ctx, s.Name(), host.Request{Command: buyerCommand("delegate", work), Credentials: s.credentials}, terms)
}

// open runs a command that saves a hold and then sends.
func (g *Gate) open(ctx context.Context, supplier string, request host.Request, terms Terms) (*Delegation, error) {
	ctx, span := otel.Tracer(host.TelemetryScope).Start(ctx, "holdback.delegate")
	defer span.End()
	reply := struct{ View View }{View{Supplier: supplier}}
	request.OnSent = func(id string) { reply.View.ID = id }
	err := g.host.Run(ctx, request, &reply)
	span.SetAttributes(attribute.String("holdback.supplier", reply.View.Supplier))
	if reply.View.ID == "" {
		return nil, err
	}
	span.SetAttributes(attribute.String("holdback.id", reply.View.ID))
	g.host.Report(ctx, "record the send of "+reply.View.ID, err)
	d := g.delegation(reply.View.ID)
	d.revokeOnStop = terms.RevokeOnStop
	if d.abandonIfStopped(ctx) {
		return nil, ctx.Err()
	}
	return d, nil
}

func (s *Supplier) work(message any, terms Terms, follows string) (object, error) {
	text, err := jsonText(message)
	return object{
		"connection": host.Optional(s.connected.Connection), "message": text,
		"terms": terms.wire(), "follows": host.Optional(follows),
	}, err
}

// jsonText writes the user's own value, which the engine takes as text.
func jsonText(value any) (string, error) {
	text, err := host.Marshal(value)
	if err != nil {
		return "", refuse(ErrInvalidInput, "the value cannot be written as JSON: %v", err)
	}
	return string(text), nil
}
