package holdback

import (
	"context"
	"errors"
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

var pastedToken = regexp.MustCompile(`^[\s\x{feff}]*(?i:bearer\s+)?([!-~]*)\s*$`)

// read gives the token as a header wants it, however it was pasted. A nil Token gives none.
func (t Token) read(ctx context.Context) (string, error) {
	if t == nil {
		return "", nil
	}
	token, err := t(ctx)
	if err != nil {
		return "", err
	}
	found := pastedToken.FindStringSubmatch(token)
	if found == nil || strings.HasPrefix(found[1], "{") {
		return "", refuse(ErrInvalidInput, "the token is not a bare access token: it is JSON, or has a character that no header can carry")
	}
	return found[1], nil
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
	// SentToken, from [GateConfig.Credentials], is the very token that the peer's delegation was
	// sent with. Work with [Terms.Authority] needs it after a restart, to revoke it.
	SentToken Token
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
	credentials, err := g.lookUpCredentials(ctx, to)
	// Token may be fresh, or other work's. Revoking that would show a denial that is false.
	if to.ownToken {
		credentials.ControlToken, credentials.Token = credentials.control(), credentials.SentToken
		if credentials.Token == nil {
			credentials.Token = func(context.Context) (string, error) { return "", errNoSentToken }
		}
	}
	return credentials, err
}

func (g *Gate) lookUpCredentials(ctx context.Context, to route) (Credentials, error) {
	supplier := g.keyring.connected(to.Peer)
	if g.credentials == nil && supplier == nil {
		return Credentials{}, silence("no credential for this supplier: connect to it, or set GateConfig.Credentials")
	}
	// Only the callback is told which delegation it is, and so can give a SentToken.
	if g.credentials == nil || supplier != nil && !supplier.config.isZero() && !to.ownToken {
		return supplier.config.Credentials, nil
	}
	credentials, err := g.credentials(ctx, to.Peer)
	if err != nil {
		return Credentials{}, silence("no credential for this supplier: GateConfig.Credentials failed")
	}
	return credentials, nil
}

// checkRevocable refuses credentials whose token could not be revoked on its own.
func (c Credentials) checkRevocable(ctx context.Context) error {
	token, err := c.Token.read(ctx)
	control, controlErr := c.ControlToken.read(ctx)
	switch {
	case err != nil || controlErr != nil:
		return errors.Join(err, controlErr)
	case token == "" || c.ClientID == "":
		return refuse(ErrInvalidInput, "Terms.Authority needs a Token to revoke, and a ClientID to revoke it with")
	case token == control:
		return refuse(ErrInvalidInput, "the ControlToken is the work's own token, and would be revoked with it")
	}
	return nil
}

// control is the token for everything but the work itself.
func (c Credentials) control() Token {
	if c.ControlToken != nil {
		return c.ControlToken
	}
	return c.Token
}

const (
	errNoToken     = silence("no credential for this supplier: its Token failed")
	errNoSentToken = silence("the token that the work was sent with is not known here: give it as Credentials.SentToken")
)

// unreadable says why a token could not be had, without the text of the user's error.
func unreadable(err error) error {
	if errors.Is(err, errNoSentToken) {
		return errNoSentToken
	}
	return errNoToken
}

// header gives the headers that show token.
func (c Credentials) header(ctx context.Context, token Token) (http.Header, error) {
	header := http.Header{}
	maps.Copy(header, c.Header)
	text, err := token.read(ctx)
	if err != nil {
		return nil, unreadable(err)
	}
	if text != "" {
		header.Set("Authorization", "Bearer "+text)
	}
	return header, nil
}
