// Both sides over MCP, in one process: a guarded tool orders chairs, and the buyer takes them back.
//
//	go run ./mcp
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"holdback.invalid/holdback.git/sdk/go/holdback"
	"holdback.invalid/holdback.git/sdk/go/mcpguard"
	"holdback.invalid/holdback.git/sdk/go/sqlstore"
)

type purchase struct {
	Item string `json:"item"`
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	shop := httptest.NewServer(supplier(ctx))
	defer shop.Close()

	store := must(sqlstore.Open(ctx, "holds.db"))
	gate := must(holdback.NewGate(ctx, store, holdback.GateConfig{Delegator: "https://buyer.example"}))
	acme := must(gate.ConnectMCP(ctx, shop.URL, holdback.MCPConfig{
		Credentials: holdback.Credentials{Token: holdback.StaticToken("example-token")},
	}))
	order := must(acme.Call(ctx, "buy", purchase{"40 chairs"}, holdback.Terms{Hold: "1250.00 USD", Settle: "manual"}))
	var output mcp.CallToolResult
	check(must(order.Result(ctx)).Output.Decode(&output))
	fmt.Println(output.Content[0].(*mcp.TextContent).Text)

	check(order.Revoke(ctx, "plans changed"))
	fmt.Println(must(order.Settled(ctx)).Reason)
}

func supplier(ctx context.Context) http.Handler {
	ledger := must(holdback.NewLedger(ctx, must(sqlstore.Open(ctx, "effects.db")), holdback.LedgerConfig{
		Issuer: "https://supplier.example",
		Signer: must(holdback.GenerateKey(holdback.Ed25519)), // In production, LoadKey or a KMS.
	}))
	place := holdback.NewEffect(ledger, holdback.EffectConfig[purchase, string]{
		Kind:  "purchase_order",
		Lease: 30 * time.Second,
		Apply: func(_ context.Context, _ string, wanted purchase) (string, error) {
			return "ordered " + wanted.Item, nil
		},
		Undo: func(_ context.Context, _ string, wanted purchase, _ *string) error {
			fmt.Println("voided", wanted.Item)
			return nil
		},
	})
	go ledger.Run(ctx)

	server := mcp.NewServer(&mcp.Implementation{Name: "Acme Furniture"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "buy"},
		func(ctx context.Context, _ *mcp.CallToolRequest, wanted purchase) (*mcp.CallToolResult, any, error) {
			said, err := place.Apply(ctx, wanted)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: said}}}, nil, err
		})
	mcpguard.Guard(server, ledger, mcpguard.Config{Tools: []string{"buy"}})
	handler := holdback.Middleware(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))

	return auth.RequireBearerToken(verify, nil)(handler)
}

// verify stands in for real authentication. The user's id is the delegator that it speaks for.
func verify(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
	if token != "example-token" {
		return nil, auth.ErrInvalidToken
	}
	return &auth.TokenInfo{UserID: "https://buyer.example", Expiration: time.Now().Add(time.Hour)}, nil
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
