package holdback

import (
	"context"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

// Updates is how news of a task arrives. Polling always goes on, as the safety net.
type Updates string

// The ways, in the order of preference.
const (
	Push   Updates = "push"
	Stream Updates = "stream"
	Poll   Updates = "poll"
)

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
	// MovedFrom is the endpoint that this same supplier had before. Its open delegations follow it here.
	MovedFrom string
	// Recipe closes holds on the buyer's own evidence, if the supplier signs no receipts.
	Recipe *Recipe
}

// MCPConfig says how to deal with one MCP server. Everything is optional.
type MCPConfig struct {
	Credentials
	// Admission.Require has the scopes that a tool call and what follows it need, since MCP has no card.
	Admission
	// Scopes are the token's, separated by spaces, if they cannot be read from it.
	Scopes string
	// Keys pins the JWKS whose receipts count. Without it they are those that the server shows now.
	Keys string
	// Revision is "2026-07-28" or "2025-11-25". The default is the newest that the server speaks.
	Revision string
	// MovedFrom and Recipe are as in [SupplierConfig].
	MovedFrom string
	Recipe    *Recipe
}

// Admission is what the scope check is told besides the card and the token.
type Admission struct {
	// Holds are the schemes without scopes, such as an API key, that the buyer holds.
	Holds []string
	// Require has the scopes that the card does not state, by operation, such as "cancel".
	Require map[string][]string
	// Hops is the chain that the token came down, first holder first, for a refusal to name.
	Hops []Hop
	// Aliases has, for a granted scope, the scopes that it also stands for.
	Aliases map[string][]string
	// Strict enforces a card that declares only A2A 0.x.
	Strict bool
	// Others are cards for a refusal to suggest, if they would admit the token.
	Others []core.Prepared
}

// Hop is an earlier holder of the token, and the scopes that it passed on.
type Hop struct {
	Name   string
	Scopes []string
}

func (a Admission) wire() (string, error) {
	hops := make([]object, len(a.Hops))
	for i, hop := range a.Hops {
		hops[i] = object{"name": hop.Name, "scopes": append([]string{}, hop.Scopes...)}
	}
	return jsonText(struct {
		Holds   []string            `json:"holds,omitempty"`
		Require map[string][]string `json:"require,omitempty"`
		Hops    []object            `json:"hops,omitempty"`
		Aliases map[string][]string `json:"aliases,omitempty"`
		Strict  bool                `json:"strict,omitempty"`
		Others  []core.Prepared     `json:"others,omitempty"`
	}{a.Holds, a.Require, hops, a.Aliases, a.Strict, a.Others})
}

// Connect reads the card of the A2A agent at address, which is its base URL or the card's own. From
// then on the config's credentials serve all of that supplier's delegations, resumed ones too.
func (g *Gate) Connect(ctx context.Context, address string, config SupplierConfig) (*Supplier, error) {
	to := object{"url": address, "card": host.Optional(config.Card), "updates": host.Optional(config.Updates)}
	arguments := object{"to": object{"a2a": to}, "keys": host.Optional(config.Keys), "moved_from": host.Optional(config.MovedFrom)}
	return g.connect(ctx, arguments, config.Admission, config.Recipe, config.forHost(config.Scopes))
}

// ConnectMCP is [Gate.Connect] for an MCP server's Streamable HTTP endpoint. Give it work with
// [Supplier.Call].
func (g *Gate) ConnectMCP(ctx context.Context, endpoint string, config MCPConfig) (*Supplier, error) {
	to := object{"url": endpoint, "revision": host.Optional(config.Revision)}
	arguments := object{"to": object{"mcp": to}, "keys": host.Optional(config.Keys), "moved_from": host.Optional(config.MovedFrom)}
	return g.connect(ctx, arguments, config.Admission, config.Recipe, config.forHost(config.Scopes))
}

// ResumeMCP lets the open work at an MCP endpoint go on after a restart. It asks the server
// nothing, so it works while that is down. Give any recipe in [GateConfig.Recipes].
func (g *Gate) ResumeMCP(ctx context.Context, endpoint string, credentials Credentials) error {
	to := object{"url": endpoint, "resume_only": true}
	_, err := g.connect(ctx, object{"to": object{"mcp": to}}, Admission{}, nil, credentials.forHost(""))
	return err
}

func (g *Gate) connect(ctx context.Context, arguments object, rules Admission, recipe *Recipe, credentials *host.Credentials) (_ *Supplier, err error) {
	if arguments["admission"], err = rules.wire(); err != nil {
		return nil, err
	}
	if recipe != nil {
		if err := g.declare(recipe); err != nil {
			return nil, err
		}
		arguments["recipe"] = recipe.name
	}
	command := buyerCommand("connect", arguments)
	s := &Supplier{gate: g, credentials: credentials}
	if err := g.host.Run(ctx, host.Request{Command: command, Credentials: credentials}, &s.connected); err != nil {
		return nil, err
	}
	return s, nil
}
