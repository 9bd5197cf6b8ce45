package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/holdback"
)

type command struct {
	ID                                      int
	Do, Key, URL, Hold, Budget, Name, Limit string
	Text, Data, Tool, Follows, Verdict      string
	Message                                 *a2a.Message
	Arguments, Request                      json.RawMessage
	Settle                                  string
	FeeCap                                  string `json:"fee_cap"`
	Deadline                                core.Time
	SendWithin                              time.Duration `json:"send_within"`
	ConfirmWithin                           time.Duration `json:"confirm_within"`
	Timeout                                 *time.Duration

	Token        token
	ControlToken token `json:"control_token"`
	Updates      holdback.Updates
	Require      map[string][]string
	Headers      map[string]string
	MCP, Resume  bool
	Body         string

	moneyFields
}

// token is a string, or an object that is a token response.
type token struct{ holdback.Token }

func (t *token) UnmarshalJSON(text []byte) error {
	given := string(text)
	if given != "null" {
		json.Unmarshal(text, &given)
		t.Token = holdback.StaticToken(given)
	}
	return nil
}

type buyer struct {
	gate      *holdback.Gate
	oversight *holdback.SigningKey
	suppliers sync.Map
	seen      sync.Map
	order     *holdback.GuardedFunction[any]
}

func buy(ctx context.Context, store holdback.Store) {
	b, settings := &buyer{}, holdback.GateConfig{Delegator: "https://buyer.example", RequireBudget: config.RequireBudget}
	if config.Reader {
		settings.Recipes = []*holdback.Recipe{invoiceReader}
	}
	if string(config.Credentials) != "false" {
		var given struct{ Token token }
		json.Unmarshal(config.Credentials, &given)
		settings.Credentials = func(context.Context, holdback.Peer) (holdback.Credentials, error) {
			return holdback.Credentials{Token: given.Token.Token}, nil
		}
	}
	if config.Oversight != "" {
		b.oversight = must(holdback.LoadKey(config.Oversight))
		settings.Oversight = must(holdback.PublicKeys(b.oversight))
	}
	if config.Webhook != nil {
		settings.Webhook = &holdback.Webhook{URL: config.Webhook.URL, Secret: []byte(config.Webhook.Secret)}
	}
	b.gate = must(holdback.NewGate(ctx, store, settings))
	if config.Recipe != nil {
		b.order = config.Recipe.guard(b.gate)
	}
	if config.Worker {
		go b.gate.Run(ctx)
	}
	say(map[string]any{"id": 0})
	for commands := json.NewDecoder(os.Stdin); commands.More(); {
		var next command
		must(0, commands.Decode(&next))
		go func() {
			ok, err := b.obey(ctx, next)
			if refusal, refused := errors.AsType[*holdback.Error](err); refused {
				var detail any
				must(0, refusal.Detail.Decode(&detail))
				say(map[string]any{"id": next.ID, "error": refusal.Code, "message": refusal.Message, "detail": detail})
			} else if err != nil {
				say(map[string]any{"id": next.ID, "error": "other", "message": err.Error()})
			} else {
				say(map[string]any{"id": next.ID, "ok": ok})
			}
		}()
	}
}

func (c command) header() http.Header {
	header := http.Header{}
	for name, value := range c.Headers {
		header.Set(name, value)
	}
	return header
}

func (b *buyer) obey(ctx context.Context, c command) (any, error) {
	if ok, err := b.keepBooks(ctx, c); err != errOtherCommand {
		return ok, err
	}
	switch c.Do {
	case "connect":
		return nil, b.connect(ctx, c)
	case "delegate", "perform":
		delegation, err := b.delegate(ctx, c)
		if err != nil {
			return nil, err
		}
		return delegation.ID(), nil
	case "run_due":
		next, err := b.gate.RunDue(ctx)
		return core.Time{Time: next}, err
	case "push":
		request, response := httptest.NewRequest("POST", "/", strings.NewReader(c.Body)), httptest.NewRecorder()
		request.Header = c.header()
		b.gate.ReceivePush(response, request)
		return response.Code == http.StatusNoContent, nil
	}
	delegation, err := b.gate.Find(ctx, c.Key)
	if err != nil {
		return nil, err
	}
	if c.Timeout != nil {
		limited, cancel := context.WithTimeout(ctx, *c.Timeout*time.Millisecond)
		defer cancel()
		ctx = limited
	}
	if ok, err := b.moveMoney(ctx, delegation, c); err != errOtherCommand {
		return ok, err
	}
	switch c.Do {
	case "view":
		view, err := delegation.View(ctx)
		return summary(view), err
	case "revoke":
		return nil, delegation.Revoke(ctx, "")
	case "answer":
		return nil, delegation.AnswerWith(ctx, holdback.Text(c.Text), c.Hold)
	case "rule":
		return nil, delegation.Rule(ctx, b.oversight, holdback.Ruling{Verdict: c.Verdict, By: "treasury", Reason: "checked"})
	case "settled":
		view, err := delegation.Settled(ctx)
		return view.Reason, err
	}
	result, err := delegation.Result(ctx)
	return texts(result), err
}

func summary(view holdback.View) map[string]any {
	var detail struct{ Escalation any }
	must(0, view.Detail.Decode(&detail))
	all := map[string]any{"task": view.Task, "obligation": view.Obligation, "held": view.Held, "spent": view.Spent, "escalation": detail.Escalation}
	optional := map[string]string{"task_id": view.TaskID, "reason": view.Reason, "last_error": view.LastError}
	if config.Recipe != nil {
		all["disputed"], optional["basis"] = view.Disputed, view.Basis()
	}
	for name, text := range optional {
		if all[name] = text; text == "" {
			all[name] = nil
		}
	}
	return all
}

func texts(result holdback.Result) []string {
	var parts []*a2a.Part
	if result.Message != nil {
		parts = result.Message.Parts
	} else if result.Task != nil {
		for _, artifact := range result.Task.Artifacts {
			parts = append(parts, artifact.Parts...)
		}
	}
	found := []string{}
	for _, part := range parts {
		if text, ok := part.Content.(a2a.Text); ok {
			found = append(found, string(text))
		}
	}
	var output mcp.CallToolResult
	must(0, result.Output.Decode(&output))
	for _, content := range output.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			found = append(found, text.Text)
		}
	}
	return found
}

func (b *buyer) connect(ctx context.Context, c command) (err error) {
	credentials := holdback.Credentials{Token: c.Token.Token, ControlToken: c.ControlToken.Token, Header: c.header()}
	admission := holdback.Admission{Require: c.Require}
	var supplier *holdback.Supplier
	switch {
	case c.Resume:
		return b.gate.ResumeMCP(ctx, c.URL, credentials)
	case c.MCP:
		supplier, err = b.gate.ConnectMCP(ctx, c.URL, holdback.MCPConfig{Credentials: credentials, Admission: admission})
	default:
		supplier, err = b.gate.Connect(ctx, c.URL, holdback.SupplierConfig{Credentials: credentials, Admission: admission, Updates: c.Updates})
	}
	if err == nil {
		b.suppliers.Store(c.URL, supplier)
	}
	return err
}

func (b *buyer) delegate(ctx context.Context, c command) (*holdback.Delegation, error) {
	terms := holdback.Terms{
		Key: c.Key, Hold: c.Hold, Budget: c.Budget, Deadline: c.Deadline.Time, Settle: c.Settle, FeeCap: c.FeeCap,
		SendWithin: c.SendWithin * time.Millisecond, ConfirmWithin: c.ConfirmWithin * time.Millisecond,
		Actor: c.Actor, Reference: c.Reference, Summary: c.Summary, Reader: c.Reader,
		Booking: &holdback.Booking{Budgets: c.Budgets, Labels: c.Labels},
	}
	if c.Do == "perform" {
		return b.order.Call(ctx, c.Request, terms)
	}
	message := c.Message
	if c.Data != "" {
		message = holdback.Data(json.RawMessage(c.Data))
	} else if message == nil {
		message = holdback.Text(c.Text)
	}
	if c.Follows != "" {
		first, err := b.gate.Find(ctx, c.Follows)
		if err != nil {
			return nil, err
		}
		return first.FollowUp(ctx, message, terms)
	}
	if _, connected := b.suppliers.Load(c.URL); !connected {
		if err := b.connect(ctx, command{URL: c.URL, MCP: c.Tool != ""}); err != nil {
			return nil, err
		}
	}
	supplier, _ := b.suppliers.Load(c.URL)
	if c.Tool != "" {
		return supplier.(*holdback.Supplier).Call(ctx, c.Tool, c.Arguments, terms)
	}
	return supplier.(*holdback.Supplier).Delegate(ctx, message, terms)
}
