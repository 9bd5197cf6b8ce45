package holdback_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/holdback"
	"holdback.invalid/holdback.git/sdk/go/mcpguard"
)

type purchase struct {
	Item string `json:"item"`
}

// toolShop serves a shop's ledger on the official MCP SDK. Its tool "buy" is guarded, and "gift" is not.
type toolShop struct {
	*shop
	url       string
	stateless bool
	handler   atomic.Pointer[http.Handler]
	isDown    atomic.Bool
}

func onBothRevisions(t *testing.T, test func(t *testing.T, ctx context.Context, shop *toolShop)) {
	t.Parallel()
	// The SDK speaks the newer revision only without sessions.
	for revision, stateless := range map[string]bool{"2026-07-28": true, "2025-11-25": false} {
		t.Run(revision, func(t *testing.T) {
			ctx := begin(t)
			s := &toolShop{shop: (&shop{config: holdback.LedgerConfig{AnswerWithin: patience}}).open(t), stateless: stateless}
			s.restart()
			s.url = serve(t, func(w http.ResponseWriter, r *http.Request) {
				if s.isDown.Load() {
					panic(http.ErrAbortHandler)
				}
				(*s.handler.Load()).ServeHTTP(w, r)
			}).URL
			test(t, ctx, s)
		})
	}
}

func (s *toolShop) restart() {
	server := mcp.NewServer(&mcp.Implementation{Name: "Shop"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "buy"}, s.buy)
	mcp.AddTool(server, &mcp.Tool{Name: "gift"}, func(context.Context, *mcp.CallToolRequest, purchase) (*mcp.CallToolResult, any, error) {
		s.erp.set("gift", true)
		return nil, nil, nil
	})
	mcpguard.Guard(server, s.ledger, mcpguard.Config{Tools: []string{"buy"}})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: s.stateless})
	verify := func(_ context.Context, bearer string, _ *http.Request) (*auth.TokenInfo, error) {
		return &auth.TokenInfo{UserID: map[string]string{token: buyer}[bearer], Expiration: time.Now().Add(time.Hour)}, nil
	}
	s.handler.Store(new(auth.RequireBearerToken(verify, nil)(holdback.Middleware(handler))))
}

func (s *toolShop) buy(ctx context.Context, _ *mcp.CallToolRequest, wanted purchase) (*mcp.CallToolResult, any, error) {
	said, err := s.place.Apply(ctx, wanted.Item)
	switch wanted.Item {
	case "hang":
		<-ctx.Done()
		s.causes <- context.Cause(ctx)
	case "fail":
		err = errors.New("out of stock")
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: said}}}, nil, err
}

func (s *toolShop) connect(ctx context.Context, gate *holdback.Gate) *holdback.Supplier {
	return must(gate.ConnectMCP(ctx, s.url, holdback.MCPConfig{Credentials: credentials}))
}

func outputOf(result holdback.Result) string {
	var output mcp.CallToolResult
	if must(0, result.Output.Decode(&output)); len(output.Content) == 0 {
		return fmt.Sprintf("no content in %+v", result)
	}
	return output.Content[0].(*mcp.TextContent).Text
}

func TestAToolCallIsPaidFor(t *testing.T) {
	onBothRevisions(t, func(t *testing.T, ctx context.Context, shop *toolShop) {
		supplier := shop.connect(ctx, runningGate(t))
		equal(t, supplier.Name(), issuer)
		equal(t, supplier.Cooperative(), true)
		shop.restart() // Any session is lost.
		delegation := must(supplier.Call(ctx, "buy", purchase{"chairs"}, holdback.Terms{Hold: "5.00 USD"}))
		result := must(delegation.Result(ctx))
		equal(t, outputOf(result), "ordered chairs")
		equal(t, result.InputRequests, "")
		equal(t, result.View.Protocol == "mcp", shop.stateless)
		equal(t, settled(t, delegation, "completed").Spent, 500)
		equal(t, shop.erp.tally(), tally{placed: 1, open: 1})

		_, err := supplier.Call(ctx, "juggle", nil, holdback.Terms{Hold: "5.00 USD"})
		is(t, err, holdback.ErrInvalidInput)
		_, err = supplier.Delegate(ctx, holdback.Text("chairs"), holdback.Terms{Hold: "5.00 USD"})
		is(t, err, holdback.ErrInvalidInput)
	})
}

func TestARevokeStopsAToolInMidCall(t *testing.T) {
	onBothRevisions(t, func(t *testing.T, ctx context.Context, shop *toolShop) {
		impatient, giveUp := context.WithCancel(ctx)
		go func() { shop.untilPlaced(t, 1); giveUp() }()
		delegation := must(shop.connect(ctx, runningGate(t)).Call(impatient, "buy", purchase{"hang"}, holdback.Terms{Hold: "5.00 USD"}))
		ok(t, delegation.Revoke(ctx, ""))
		settled(t, delegation, "compensated")
		is(t, <-shop.causes, holdback.ErrFenced)
		equal(t, shop.erp.tally(), tally{placed: 1})
	})
}

func TestAFailedToolIsUndoneWithOrWithoutAGate(t *testing.T) {
	onBothRevisions(t, func(t *testing.T, ctx context.Context, shop *toolShop) {
		delegation := must(shop.connect(ctx, runningGate(t)).Call(ctx, "buy", purchase{"fail"}, holdback.Terms{Hold: "5.00 USD"}))
		equal(t, settled(t, delegation, "compensated").Task, core.TaskFailed)

		authorized := &http.Client{Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
			r.Header.Set("Authorization", "Bearer "+token)
			return http.DefaultTransport.RoundTrip(r)
		})}
		transport := &mcp.StreamableClientTransport{Endpoint: shop.url, HTTPClient: authorized}
		session := must(mcp.NewClient(&mcp.Implementation{Name: "Agent"}, nil).Connect(ctx, transport, nil))
		defer session.Close()
		for item, fails := range map[string]bool{"fail": true, "chairs": false} {
			equal(t, must(session.CallTool(ctx, &mcp.CallToolParams{Name: "buy", Arguments: purchase{item}})).IsError, fails)
		}
		until(t, "only the chairs stand", func() bool { return shop.erp.tally() == tally{placed: 3, open: 1} })
		must(session.CallTool(ctx, &mcp.CallToolParams{Name: "gift", Arguments: purchase{"flowers"}}))
		equal(t, shop.erp.tally().open, 2)
	})
}

func TestNothingRunsForAStrangerOrInAToolWithNoGuard(t *testing.T) {
	onBothRevisions(t, func(t *testing.T, ctx context.Context, shop *toolShop) {
		terms := holdback.Terms{Hold: "5.00 USD"}
		settled(t, must(shop.connect(ctx, runningGate(t)).Call(ctx, "gift", purchase{"flowers"}, terms)), "no_compensation_required")
		unknown := holdback.MCPConfig{Credentials: holdback.Credentials{Token: holdback.StaticToken("nobody")}}
		stranger := must(runningGate(t).ConnectMCP(ctx, shop.url, unknown))
		settled(t, must(stranger.Call(ctx, "buy", purchase{"chairs"}, terms)), "never_started")
		equal(t, shop.erp.tally(), tally{})
	})
}

func TestToolCallsResumeWhileTheServerIsDown(t *testing.T) {
	onBothRevisions(t, func(t *testing.T, ctx context.Context, shop *toolShop) {
		location, terms := sqliteFile(t), holdback.Terms{Hold: "5.00 USD", Settle: "manual", Key: "req-1"}
		must(shop.connect(ctx, newGate(t, location, holdback.GateConfig{})).Call(ctx, "buy", purchase{"chairs"}, terms))
		shop.isDown.Store(true)

		gate := newGate(t, location, holdback.GateConfig{})
		_, err := gate.ConnectMCP(ctx, shop.url, holdback.MCPConfig{Credentials: credentials})
		is(t, err, holdback.ErrUnreachable)
		ok(t, gate.ResumeMCP(ctx, shop.url, credentials))
		running(t, gate.Run)
		delegation := must(gate.Find(ctx, "req-1"))
		ok(t, delegation.Revoke(ctx, ""))
		until(t, "a request has failed", func() bool { return must(delegation.View(ctx)).LastError != "" })
		shop.isDown.Store(false)
		settled(t, delegation, "compensated")
	})
}

func TestAChainMayEndInATool(t *testing.T) {
	onBothRevisions(t, func(t *testing.T, ctx context.Context, executor *toolShop) {
		gate, planner := runningGate(t), &shop{config: holdback.LedgerConfig{Issuer: "https://planner.example"}}
		var onward *holdback.Onward
		planner.instead = func(ctx context.Context) error {
			_, err := onward.Call(ctx, executor.connect(ctx, gate), "buy", purchase{"chairs"}, holdback.Terms{Hold: "4.00 USD"})
			return err
		}
		onward = planner.open(t).ledger.Onward(gate, 0)
		parent := order(ctx, connect(ctx, runningGate(t), planner), "hang")
		executor.untilPlaced(t, 1)
		ok(t, parent.Revoke(ctx, ""))
		settled(t, parent, "compensated")
		equal(t, executor.erp.tally(), tally{placed: 1})
	})
}

// The official Go SDK has no tasks, so this server is scripted.
func TestAnMCPTasksQuestionIsAnswered(t *testing.T) {
	ctx := begin(t)
	var colour atomic.Value
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var call struct {
			ID     json.RawMessage
			Method string
			Params struct{ InputResponses map[string]mcp.ElicitResult }
		}
		must(0, json.NewDecoder(r.Body).Decode(&call))
		task := `"taskId":"t-1","status":"input_required",
			"inputRequests":{"colour":{"method":"elicitation/create","params":{"message":"which colour?"}}}`
		if call.Method == "tasks/update" {
			colour.Store(call.Params.InputResponses["colour"].Content["name"])
		} else if colour.Load() != nil {
			task = fmt.Sprintf(`"taskId":"t-1","status":"completed","result":{"content":[{"type":"text","text":"ordered %s"}]}`, colour.Load())
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{%s}}`, call.ID, map[string]string{
			"server/discover": `"supportedVersions":["2026-07-28"],"capabilities":{"tools":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}`,
			"tools/list":      `"tools":[{"name":"buy","inputSchema":{"type":"object"}}]`,
			"tools/call":      `"resultType":"task","taskId":"t-1","status":"working"`,
			"tasks/get":       `"resultType":"complete",` + task,
			"tasks/update":    `"resultType":"complete"`,
		}[call.Method])
	})
	supplier := must(runningGate(t).ConnectMCP(ctx, server.URL, holdback.MCPConfig{}))
	delegation := must(supplier.Call(ctx, "buy", nil, holdback.Terms{Hold: "5.00 USD"}))
	asked := must(delegation.Result(ctx))
	equal(t, strings.Contains(string(asked.InputRequests), "which colour?"), true)
	equal(t, asked.Output, "")
	blue := &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "blue"}}
	ok(t, delegation.AnswerTool(ctx, map[string]any{"colour": blue}))
	equal(t, outputOf(must(delegation.Result(ctx))), "ordered blue")
}
