// Package mcpguard puts a ledger behind the tools of a server on the official MCP SDK. It is a
// package of its own so that other programs do not link that SDK.
package mcpguard

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/holdback"
	"holdback.invalid/holdback.git/sdk/go/internal/forbid"
	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

const (
	metaKey          = "holdback/compensation"
	compensationTool = "holdback_compensate"
	// codeForbidden is outside the range that JSON-RPC reserves, and is a2a-go's for the same refusal.
	codeForbidden = -31403
)

// Config says which tools are guarded, and who calls them.
type Config struct {
	// Tools names those that may apply effects. Delegated work for any other is refused, since its
	// receipt would say that nothing had happened.
	Tools []string
	// DelegatorOf gives the delegator that a caller speaks for. The default is the UserID of its
	// bearer token. A caller with no name is refused, unless the ledger has TrustMessage.
	DelegatorOf func(context.Context, *mcp.CallToolRequest) (string, error)
}

// Guard adds the compensation tool to a server, and runs its guarded tools under the ledger. Add
// those as any other tools, and serve through [holdback.Middleware].
//
// A guarded tool's context is the one for [holdback.Effect.Apply], and ends with the cause
// [holdback.ErrFenced] when the work is taken back. Its result goes out only when no effect is in
// doubt. If it fails, its effects are undone. A repeated call runs the tool again, and its effects
// give their recorded results.
func Guard(server *mcp.Server, ledger *holdback.Ledger, config Config) {
	g := guard{config, ledger, host.Of(ledger)}
	server.AddTool(&mcp.Tool{
		Name:        compensationTool,
		Description: "Undoes the work that this call's _meta names, and signs a receipt. Not for models.",
		InputSchema: json.RawMessage(`{"type":"object"}`),
	}, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Meta: mcp.Meta{metaKey: ctx.Value(answerKey{})}}, nil
	})
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			serve := func(ctx context.Context) (mcp.Result, error) { return next(ctx, method, request) }
			switch request := request.(type) {
			case *mcp.ListToolsRequest:
				return g.listTools(ctx, serve)
			case *mcp.CallToolRequest:
				return g.callTool(ctx, request, serve)
			}
			return serve(ctx)
		}
	})
}

type guard struct {
	Config
	ledger *holdback.Ledger
	host   *host.Host
}

// serveFunc leaves a request to the server.
type serveFunc func(context.Context) (mcp.Result, error)

// answerKey finds the ledger's answer in the compensation tool's context.
type answerKey struct{}

// listTools reads the store's id afresh, since a restore changes it under a running server.
func (g guard) listTools(ctx context.Context, serve serveFunc) (mcp.Result, error) {
	result, err := serve(ctx)
	listed, ok := result.(*mcp.ListToolsResult)
	if err != nil || !ok {
		return result, err
	}
	var entry struct{ Params json.RawMessage }
	text, err := g.ledger.Extension(ctx)
	if err := errors.Join(err, text.Decode(&entry)); err != nil {
		return nil, g.toRPC(ctx, err)
	}
	for i, tool := range listed.Tools {
		if shown := *tool; tool.Name == compensationTool {
			shown.Meta = mcp.Meta{metaKey: entry.Params}
			listed.Tools[i] = &shown
		}
	}
	return listed, nil
}

func (g guard) callTool(ctx context.Context, request *mcp.CallToolRequest, serve serveFunc) (mcp.Result, error) {
	inbound, err := g.receive(ctx, request)
	switch {
	case err != nil:
		return nil, g.toRPC(ctx, err)
	case inbound.Refuse != nil && inbound.Refuse.Kind == "forbidden":
		if request.Extra != nil {
			forbid.Mark(request.Extra.Header.Values(forbid.Header))
		}
		return nil, &jsonrpc.Error{Code: codeForbidden, Message: inbound.Refuse.Message}
	case inbound.Refuse != nil:
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: inbound.Refuse.Message}
	case inbound.Answer != nil:
		return serve(context.WithValue(ctx, answerKey{}, json.RawMessage(inbound.Answer.Answer)))
	case inbound.Work != nil:
		return g.work(ctx, *inbound.Work, serve)
	}
	return serve(ctx)
}

func (g guard) receive(ctx context.Context, request *mcp.CallToolRequest) (_ host.Inbound, err error) {
	call := host.Object{"tool": "unguarded"}
	if request.Params.Name == compensationTool {
		call["tool"] = "compensation"
	} else if slices.Contains(g.Tools, request.Params.Name) {
		call["tool"] = "guarded"
	}
	if envelope, ok := request.Params.Meta[metaKey]; ok {
		text, _ := host.Marshal(envelope) // It was read from JSON.
		call["envelope"] = string(text)
	}
	var caller string
	if g.DelegatorOf != nil {
		if caller, err = g.DelegatorOf(ctx, request); err != nil {
			return host.Inbound{}, host.Discreet(err)
		}
	} else if request.Extra != nil && request.Extra.TokenInfo != nil {
		caller = request.Extra.TokenInfo.UserID
	}
	return g.host.Receive(ctx, caller, host.Object{"tool_call": call})
}

func (g guard) work(ctx context.Context, arrival host.Arrival, serve serveFunc) (mcp.Result, error) {
	work, err := g.ledger.Admit(ctx, core.Message{Delegator: arrival.Delegator, Envelope: arrival.Envelope, TaskID: arrival.CallID})
	switch {
	case err != nil:
		return nil, g.toRPC(ctx, err)
	case work.Decision == "reject":
		return nil, g.toRPC(ctx, errTakenBack)
	case work.Decision == "repeat":
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "this work is already running as a task"}
	}
	scope, stop := work.Scope(ctx)
	defer stop()
	result, failure := serve(scope)
	ctx = context.WithoutCancel(ctx) // The ledger must hear how it ended even if its caller has gone.
	var allowed host.Publication
	publish := host.Object{"work": host.Object{"delegator": work.Delegator, "id": work.ID}, "state": stateOf(result, failure)}
	err = g.host.Run(ctx, host.Request{Command: host.Object{"supplier": host.Object{"publish": publish}}}, &allowed)
	if err == nil && allowed.Cancel {
		_, err = work.Cancel(ctx)
	}
	if err != nil {
		return nil, g.toRPC(ctx, err)
	}
	return result, failure
}

func stateOf(result mcp.Result, err error) string {
	switch called, _ := result.(*mcp.CallToolResult); {
	case err != nil || called == nil || called.IsError:
		return "failed"
	case called.InputRequests != nil:
		return "input_required"
	}
	return "completed"
}

var errTakenBack = &core.Error{Code: core.ErrFenced.Code, Message: "the work was taken back, or is meant for another ledger"}

// toRPC gives a caller the refusals that are its own doing, and logs the supplier's own faults.
func (g guard) toRPC(ctx context.Context, err error) error {
	for _, callers := range []error{core.ErrFenced, core.ErrNotAllowed, core.ErrInvalidInput, core.ErrTooLarge} {
		if errors.Is(err, callers) {
			return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: err.Error()}
		}
	}
	g.host.Report(ctx, "serve a tool call", err)
	return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: host.Unavailable}
}
