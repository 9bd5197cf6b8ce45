package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"iter"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"holdback.invalid/holdback.git/sdk/go/holdback"
	"holdback.invalid/holdback.git/sdk/go/mcpguard"
)

func erp(ctx context.Context, path, key, item string) (open bool, err error) {
	body := must(json.Marshal(map[string]string{"key": key, "item": item}))
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, "POST", config.ERP+path, bytes.NewReader(body))))
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&open)
	return open, err
}

type shop struct {
	ledger       *holdback.Ledger
	place, stall *holdback.Effect[string, bool]
}

func supply(ctx context.Context, store holdback.Store) {
	ledger := must(holdback.NewLedger(ctx, store, holdback.LedgerConfig{
		Issuer: "https://supplier.example", Signer: must(holdback.LoadKey(config.Key)),
		TrustMessage: config.Callers == nil, Scopes: config.Scopes,
	}))
	lease := time.Duration(config.LeaseMS) * time.Millisecond
	s := shop{ledger: ledger}
	s.place = holdback.NewEffect(ledger, holdback.EffectConfig[string, bool]{
		Kind: "purchase_order", Lease: lease,
		Apply: func(ctx context.Context, key, item string) (bool, error) { return erp(ctx, "/place", key, item) },
		Undo: func(ctx context.Context, key, item string, _ *bool) error {
			_, err := erp(ctx, "/void", key, item)
			return err
		},
		Verify: func(ctx context.Context, key, item string) (bool, error) {
			open, err := erp(ctx, "/is-open", key, item)
			return !open, err
		},
	})
	s.stall = holdback.NewEffect(ledger, holdback.EffectConfig[string, bool]{
		Kind: "stall", Lease: lease,
		Apply: func(ctx context.Context, key, item string) (bool, error) {
			<-ctx.Done()
			erp(context.Background(), "/stopped", key, item)
			return false, ctx.Err()
		},
		Undo: func(context.Context, string, string, *bool) error { return nil },
	})
	if config.Protocol == "mcp" {
		s.serveMCP()
	} else {
		s.serveA2A(ctx)
	}
	go ledger.Run(ctx)
	go http.Serve(must(net.FileListener(os.NewFile(config.FD, "listener"))), holdback.Middleware(http.DefaultServeMux))
	say(map[string]any{"id": 0})
	must(io.Copy(io.Discard, os.Stdin))
}

func delegatorOf(authorization []string) string {
	return config.Callers[strings.TrimPrefix(strings.Join(authorization, ""), "Bearer ")]
}

type bearerAuth struct {
	a2asrv.PassthroughCallInterceptor
}

func (bearerAuth) Before(ctx context.Context, call *a2asrv.CallContext, _ *a2asrv.Request) (context.Context, any, error) {
	if header, _ := call.ServiceParams().Get("Authorization"); delegatorOf(header) != "" {
		call.User = a2asrv.NewAuthenticatedUser(delegatorOf(header), nil)
	}
	return ctx, nil, nil
}

func (s shop) serveA2A(ctx context.Context) {
	card := must(s.ledger.Advertise(ctx, &a2a.AgentCard{
		Name:                "Go",
		Capabilities:        a2a.AgentCapabilities{Streaming: config.Streaming},
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(config.URL, a2a.TransportProtocolJSONRPC)},
	}))
	handler := must(s.ledger.NewHandler(a2asrv.AgentExecutorFunc(s.execute), card, a2asrv.WithCallInterceptors(bearerAuth{})))
	http.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(card))
	http.Handle("/", a2asrv.NewJSONRPCHandler(handler))
}

func (s shop) execute(ctx context.Context, request *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		text := request.Message.Parts[0].Text()
		if request.StoredTask == nil && !yield(a2a.NewSubmittedTask(request, request.Message), nil) {
			return
		}
		var err error
		state := a2a.TaskStateInputRequired
		switch word, _, _ := strings.Cut(text, " "); word {
		case "ask":
		case "auth":
			state = a2a.TaskStateAuthRequired
		case "pause":
			_, err = erp(ctx, "/pause", "", text)
		case "stall":
			_, err = s.stall.Apply(ctx, text)
		default:
			if _, err = s.place.Apply(ctx, text); err == nil && word == "hang" {
				<-ctx.Done()
				return
			}
			if err == nil && !yield(a2a.NewArtifactEvent(request, a2a.NewTextPart("ordered")), nil) {
				return
			}
			state = a2a.TaskStateCompleted
		}
		if err != nil {
			yield(nil, err)
		} else {
			yield(a2a.NewStatusUpdateEvent(request, state, nil), nil)
		}
	}
}

func (s shop) serveMCP() {
	server := mcp.NewServer(&mcp.Implementation{Name: "Go"}, nil)
	type purchase struct {
		Item string `json:"item"`
	}
	for name, order := range map[string]func(context.Context, string) (bool, error){
		"order":     s.place.Apply,
		"unguarded": func(ctx context.Context, item string) (bool, error) { return erp(ctx, "/place", "unguarded", item) },
	} {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(ctx context.Context, _ *mcp.CallToolRequest, wanted purchase) (*mcp.CallToolResult, any, error) {
			_, err := order(ctx, wanted.Item)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "ordered"}}}, nil, err
		})
	}
	mcpguard.Guard(server, s.ledger, mcpguard.Config{
		Tools: []string{"order"},
		DelegatorOf: func(_ context.Context, request *mcp.CallToolRequest) (string, error) {
			return delegatorOf(request.Extra.Header.Values("Authorization")), nil
		},
	})
	http.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
}
