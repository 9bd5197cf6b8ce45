package holdback

import (
	"context"
	"net/http"

	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

// Token gives a bearer token. The zero Token gives none. Printing one does not show it.
type Token struct{ secret host.Secret }

// StaticToken is a token that does not change, or the JSON of a token response. It must last until
// its work's deadline.
func StaticToken(token string) Token { return Token{host.Fixed(token)} }

// TokenFunc is asked for the current token before every request, so cache inside it.
func TokenFunc(get func(context.Context) (string, error)) Token {
	return Token{host.Secret{Get: get, Renewable: true}}
}

// OAuthClient is the client that the work's token was issued to.
type OAuthClient struct {
	ID string
	// Secret is sent by HTTP Basic. Without one, the client only names itself.
	Secret string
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
	// Client revokes and introspects Token, for work with [Terms.Authority].
	Client OAuthClient
	// SentToken, from [GateConfig.Credentials], is the very token that the peer's delegation was
	// sent with. Work with [Terms.Authority] needs it after a restart, to revoke it.
	SentToken Token
}

// Peer is where a delegation's requests go. A card can claim any name, so check the Endpoint
// before giving out a token.
type Peer struct {
	Supplier, Endpoint, Protocol string
	// Delegation is its id. It is empty for work that has not been opened yet.
	Delegation string
}

func (c Credentials) forHost(scopes string) *host.Credentials {
	secrets := map[string]host.Secret{}
	for name, token := range map[string]Token{"token": c.Token, "control_token": c.ControlToken, "sent_token": c.SentToken} {
		if token.secret.Get != nil {
			secrets[name] = token.secret
		}
	}
	if scopes != "" {
		secrets["scopes"] = host.Fixed(scopes)
	}
	return &host.Credentials{Secrets: secrets, Header: c.Header, ClientID: c.Client.ID, ClientSecret: c.Client.Secret}
}
