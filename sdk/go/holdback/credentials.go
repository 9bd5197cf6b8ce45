package holdback

import (
	"context"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"sync"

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

func (c Credentials) isZero() bool {
	return c.Token == nil && c.ControlToken == nil && c.Header == nil && c.ClientID == ""
}

// Peer is where a delegation's requests go. A card can claim any name, so check the Endpoint
// before giving out a token.
type Peer struct {
	Supplier, Endpoint string
	// Delegation is its id. It is empty for work that has not been opened yet.
	Delegation string
}

// route is how a delegation's peer is reached.
type route struct {
	Peer
	Binding, Tenant, Context string
	protocol                 string
	// ownToken means that the work's token is its alone, and is to be revoked with it.
	ownToken bool
}

func routeOf(view core.View) route {
	found := route{
		Peer:     Peer{Supplier: view.Supplier, Delegation: view.ID},
		protocol: view.Protocol, ownToken: view.Authority != core.AuthorityUntracked,
	}
	_ = view.Detail.Decode(&found) // The component wrote it.
	return found
}

// What another process closes is never forgotten here, hence a bound.
const maxSenders = 100_000

// keyring is what this process knows of who may call whom. It is kept in memory only.
type keyring struct {
	mutex     sync.Mutex
	suppliers map[Peer]*Supplier
	// senders has, by id, the credentials that each open delegation was sent with.
	senders map[string]Credentials
}

func (k *keyring) connect(supplier *Supplier) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.suppliers[supplier.peer] = supplier
}

func (k *keyring) connected(peer Peer) *Supplier {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.suppliers[Peer{Supplier: peer.Supplier, Endpoint: peer.Endpoint}]
}

func (k *keyring) remember(id string, credentials Credentials) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for other := range k.senders {
		if len(k.senders) < maxSenders {
			break
		}
		delete(k.senders, other)
	}
	k.senders[id] = credentials
}

func (k *keyring) forget(id string) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	delete(k.senders, id)
}

func (k *keyring) sender(id string) (Credentials, bool) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	credentials, ok := k.senders[id]
	return credentials, ok
}

// credentialsFor gives those that sent the work; else the connection's; else the callback's.
func (g *Gate) credentialsFor(ctx context.Context, to route) (Credentials, error) {
	if credentials, ok := g.keyring.sender(to.Delegation); ok {
		return credentials, nil
	}
	supplier := g.keyring.connected(to.Peer)
	if g.credentials == nil && supplier == nil {
		return Credentials{}, silence("no credential for this supplier: connect to it, or set GateConfig.Credentials")
	}
	// A connection's token may be other work's by now, which must not be revoked with this.
	if g.credentials == nil || supplier != nil && !supplier.config.isZero() && !to.ownToken {
		return supplier.config.Credentials, nil
	}
	credentials, err := g.credentials(ctx, to.Peer)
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
