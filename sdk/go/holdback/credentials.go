package holdback

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"regexp"
	"strings"
)

// Token gives a bearer token. The zero Token gives none. Printing one does not show it.
type Token struct {
	get       func(context.Context) (string, error)
	refreshes bool
}

// StaticToken is a token that does not change. It must last until its work's deadline.
func StaticToken(token string) Token {
	return Token{get: func(context.Context) (string, error) { return token, nil }}
}

// TokenFunc is asked for the current token before every request, so cache inside it.
func TokenFunc(get func(context.Context) (string, error)) Token {
	return Token{get: get, refreshes: true}
}

func (t Token) isZero() bool { return t.get == nil }

var pastedToken = regexp.MustCompile(`^[\s\x{feff}]*(?i:bearer\s+)?([!-~]*)\s*$`)

// read gives the token as a header wants it, however it was pasted.
func (t Token) read(ctx context.Context) (string, error) {
	if t.isZero() {
		return "", nil
	}
	token, err := t.get(ctx)
	if err != nil {
		return "", err
	}
	found := pastedToken.FindStringSubmatch(token)
	if found == nil || strings.HasPrefix(found[1], "{") {
		return "", refuse(ErrInvalidInput, "the token is not a bare access token: it is JSON, or has a character that no header can carry")
	}
	return found[1], nil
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

func (c Credentials) isZero() bool {
	return c.Token.isZero() && c.ControlToken.isZero() && c.Header == nil && c.Client.ID == ""
}

// Peer is where a delegation's requests go. A card can claim any name, so check the Endpoint
// before giving out a token.
type Peer struct {
	Supplier, Endpoint, Protocol string
	// Delegation is its id. It is empty for work that has not been opened yet.
	Delegation string
}

// checkRevocable refuses credentials whose token could not be revoked on its own.
func (c Credentials) checkRevocable(ctx context.Context) error {
	token, err := c.Token.read(ctx)
	control, controlErr := c.ControlToken.read(ctx)
	switch {
	case err != nil || controlErr != nil:
		return errors.Join(err, controlErr)
	case token == "" || c.Client.ID == "":
		return refuse(ErrInvalidInput, "Terms.Authority needs a Token to revoke, and a Client to revoke it with")
	case token == control:
		return refuse(ErrInvalidInput, "the ControlToken is the work's own token, and would be revoked with it")
	}
	return nil
}

// control is the token for everything but the work itself.
func (c Credentials) control() Token {
	if !c.ControlToken.isZero() {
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
