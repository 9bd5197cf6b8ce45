package holdback

import (
	"context"
	"sync"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// route is how a delegation's peer is reached.
type route struct {
	Peer
	Binding, Tenant, Context string
	// ownToken means that the work's token is its alone, and is to be revoked with it.
	ownToken bool
}

func routeOf(view core.View) route {
	found := route{
		Peer:     Peer{Supplier: view.Supplier, Protocol: view.Protocol, Delegation: view.ID},
		ownToken: view.Authority != core.AuthorityUntracked,
	}
	_ = view.Detail.Decode(&found) // The component wrote it.
	return found
}

// What another process closes is never forgotten here, hence a bound.
const maxSenders = 100_000

// peerKey has the endpoint, because any card can claim any supplier's name.
type peerKey struct{ supplier, endpoint string }

// keyring is what this process knows of who may call whom. It is kept in memory only.
type keyring struct {
	mutex     sync.Mutex
	suppliers map[peerKey]*Supplier
	// senders has, by id, the credentials that each open delegation was sent with.
	senders map[string]Credentials
}

func (k *keyring) connect(supplier *Supplier) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.suppliers[peerKey{supplier.Name(), supplier.Endpoint()}] = supplier
}

func (k *keyring) connected(peer Peer) *Supplier {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.suppliers[peerKey{peer.Supplier, peer.Endpoint}]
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
		if credentials.Token.isZero() {
			credentials.Token = TokenFunc(func(context.Context) (string, error) { return "", errNoSentToken })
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
