package holdback

import (
	"context"
	"maps"
	"net/http"
	"regexp"
	"strings"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// Token gives a bearer token. It is asked before every request, so it may refresh.
type Token func(context.Context) (string, error)

// StaticToken is a token that does not change.
func StaticToken(token string) Token {
	return func(context.Context) (string, error) { return token, nil }
}

var bearerPrefix = regexp.MustCompile(`(?i)^bearer\s+`)

// read gives the token as a header wants it, however it was pasted. A nil Token gives none.
func (t Token) read(ctx context.Context) (string, error) {
	if t == nil {
		return "", nil
	}
	token, err := t(ctx)
	return bearerPrefix.ReplaceAllString(strings.TrimSpace(strings.TrimPrefix(token, "\ufeff")), ""), err
}

// Credentials are what a buyer shows one supplier. They are never stored. The zero value is for
// an agent that is open to all.
type Credentials struct {
	// Token is what work is sent with.
	Token Token
	// ControlToken is a second credential of the same owner, to poll, cancel and compensate with
	// after Token is revoked.
	ControlToken Token
	// Header is added wherever a token is, as for an API key.
	Header http.Header
	// ClientID and ClientSecret authenticate a request to revoke Token.
	ClientID, ClientSecret string
}

// Peer is a supplier at one address. A card can claim any name, so check the Endpoint before
// giving out a token.
type Peer struct{ Supplier, Endpoint string }

// route is how a delegation's peer is reached.
type route struct {
	Peer
	Binding, Tenant, Context string
	protocol                 string
}

func routeOf(view core.View) route {
	found := route{Peer: Peer{Supplier: view.Supplier}, protocol: view.Protocol}
	_ = view.Detail.Decode(&found) // The component wrote it.
	return found
}

func (g *Gate) connected(peer Peer) *Supplier {
	found, _ := g.suppliers.Load(peer)
	supplier, _ := found.(*Supplier)
	return supplier
}

// silence is why a request got no answer, in words that are safe to store.
type silence string

func (s silence) Error() string { return string(s) }

func (g *Gate) credentialsFor(ctx context.Context, peer Peer) (Credentials, error) {
	if supplier := g.connected(peer); supplier != nil {
		return supplier.config.Credentials, nil
	}
	if g.credentials == nil {
		return Credentials{}, silence("no credential for this supplier: connect to it, or set GateConfig.Credentials")
	}
	credentials, err := g.credentials(ctx, peer)
	if err != nil {
		return Credentials{}, silence("no credential for this supplier: GateConfig.Credentials failed")
	}
	return credentials, nil
}

// control is the token for everything but the work itself.
func (c Credentials) control() Token {
	if c.ControlToken != nil {
		return c.ControlToken
	}
	return c.Token
}

var errNoToken = silence("no credential for this supplier: its Token failed")

// header gives the headers that show token.
func (c Credentials) header(ctx context.Context, token Token) (http.Header, error) {
	header := http.Header{}
	maps.Copy(header, c.Header)
	text, err := token.read(ctx)
	if err != nil {
		return nil, errNoToken
	}
	if text != "" {
		header.Set("Authorization", "Bearer "+text)
	}
	return header, nil
}
