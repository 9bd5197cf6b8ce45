package holdback

import (
	"context"
	"crypto"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

// View is a delegation at one moment.
type View = core.View

// Delegation is a handle on one piece of delegated work. The store holds all of its state.
type Delegation struct {
	gate *Gate
	id   string
	// answered tells Result which question has had its answer, since a task may go on showing it.
	answered     *atomic.Pointer[string]
	revokeOnStop bool
}

func (g *Gate) delegation(id string) *Delegation {
	return &Delegation{gate: g, id: id, answered: new(atomic.Pointer[string])}
}

// ID is the delegation's id, which is also the idempotency key of its send.
func (d *Delegation) ID() string { return d.id }

// View reads the delegation as it is now.
func (d *Delegation) View(ctx context.Context) (View, error) {
	var reply struct{ View View }
	err := d.gate.run(ctx, "get", object{"id": d.id}, &reply)
	return reply.View, err
}

// Explain says what would close the obligation, a sentence for each way.
func (d *Delegation) Explain(ctx context.Context) ([]string, error) {
	var reply struct{ Ways []string }
	err := d.gate.run(ctx, "explain", object{"id": d.id}, &reply)
	return reply.Ways, err
}

// Timeline says when each layer of stopping took effect. What was not observed is null.
func (d *Delegation) Timeline(ctx context.Context) (core.Detail, error) {
	var reply struct{ JSON core.Detail }
	err := d.gate.run(ctx, "timeline", object{"id": d.id}, &reply)
	return reply.JSON, err
}

// Records gives the audit trail, oldest first.
func (d *Delegation) Records(ctx context.Context) ([]AuditRecord, error) {
	var reply struct{ Records []AuditRecord }
	err := d.gate.run(ctx, "records", object{"id": d.id}, &reply)
	return reply.Records, err
}

// Revoke takes the work back. The task is cancelled and a receipt is asked for; until one comes,
// the hold stays. The reason, which may be empty, goes in the audit trail.
func (d *Delegation) Revoke(ctx context.Context, reason string) error {
	return d.gate.run(ctx, "revoke", object{"id": d.id, "reason": host.Optional(reason)}, nil)
}

// Present takes a receipt, a ruling, an approval or a correction that came some other way, as a
// compact JWS.
func (d *Delegation) Present(ctx context.Context, jws string) error {
	return d.gate.run(ctx, "present", object{"id": d.id, "jws": jws}, nil)
}

// Ruling is oversight's decision on an obligation that evidence cannot close.
type Ruling struct {
	// Verdict is "write_off", "undone" or "keep".
	Verdict string
	// By is who rules, and Reason why. Both are required.
	By, Reason string
	// Amount is what is written off or kept, such as "300.00 USD". The default is all of the hold.
	Amount string
}

// Rule signs a ruling with an oversight key, and presents it.
func (d *Delegation) Rule(ctx context.Context, signer crypto.Signer, ruling Ruling) error {
	return d.sign(ctx, "rule", signer, object{
		"verdict": ruling.Verdict, "by": ruling.By, "reason": ruling.Reason, "amount": host.Optional(ruling.Amount),
	})
}

// sign runs a command that asks for a signature.
func (d *Delegation) sign(ctx context.Context, command string, signer crypto.Signer, arguments object) error {
	key, err := publicJWK(signer)
	if err != nil {
		return err
	}
	arguments["id"], arguments["key"] = d.id, key
	return d.gate.host.Run(ctx, host.Request{Signer: signer, Command: buyerCommand(command, arguments)}, nil)
}

// Retry forgets the backoff, so that whatever is owed is due at once.
func (d *Delegation) Retry(ctx context.Context) error {
	return d.gate.run(ctx, "retry", object{"id": d.id}, nil)
}

// Pins are the JWKS whose evidence counts: the supplier's Keys, and Oversight's. An empty one is
// left as it is.
type Pins struct{ Keys, Oversight string }

// Rekey replaces the keys that are pinned in the delegation.
func (d *Delegation) Rekey(ctx context.Context, pins Pins) error {
	return d.gate.run(ctx, "rekey", object{
		"id": d.id, "supplier_keys": host.Optional(pins.Keys), "oversight_keys": host.Optional(pins.Oversight),
	}, nil)
}

// Answer replies to an A2A task that asked for input. The message is sent once, and is not stored:
// if the supplier does not take it, Answer fails with [ErrUnreachable] and may be called again.
func (d *Delegation) Answer(ctx context.Context, message *a2a.Message) error {
	return d.answer(ctx, message, "")
}

// AnswerWith is [Delegation.Answer] to a quote. It first raises the hold to a new total, and sends
// nothing unless it can. After [ErrApprovalRequired], wait with [Delegation.Approved], and answer again.
func (d *Delegation) AnswerWith(ctx context.Context, message *a2a.Message, hold string) error {
	return d.answer(ctx, message, hold)
}

// AnswerTool is [Delegation.Answer] for an MCP task. Each response, such as an *mcp.ElicitResult,
// goes under the key that its question has in [Result.InputRequests].
func (d *Delegation) AnswerTool(ctx context.Context, responses map[string]any) error {
	return d.AnswerToolWith(ctx, responses, "")
}

// AnswerToolWith is [Delegation.AnswerWith] for an MCP task.
func (d *Delegation) AnswerToolWith(ctx context.Context, responses map[string]any, hold string) error {
	return d.answer(ctx, object{"inputResponses": responses}, hold)
}

func (d *Delegation) answer(ctx context.Context, message any, hold string) error {
	text, err := jsonText(message)
	if err != nil {
		return err
	}
	var reply struct{ Answered *string }
	if err := d.gate.run(ctx, "answer", object{"id": d.id, "message": text, "hold": host.Optional(hold)}, &reply); err != nil {
		return err
	}
	d.answered.Store(reply.Answered)
	return nil
}

// FollowUp delegates new work to the same supplier, in the same A2A context. The gate must be
// connected to that supplier.
func (d *Delegation) FollowUp(ctx context.Context, message *a2a.Message, terms Terms) (*Delegation, error) {
	return (&Supplier{gate: d.gate}).delegate(ctx, message, terms, d.id)
}
