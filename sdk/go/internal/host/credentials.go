package host

import (
	"cmp"
	"context"
	"maps"
	"net/http"
)

// Credentials are what is shown to one supplier. They are never changed once made.
type Credentials struct {
	// Secrets has those that are set, by the engine's names for them.
	Secrets                map[string]Secret
	Header                 http.Header
	ClientID, ClientSecret string
}

// Secret is a token, or the user's callback for one.
type Secret struct {
	Get       func(context.Context) (string, error)
	Renewable bool
}

// Fixed is a secret that does not change.
func Fixed(text string) Secret {
	return Secret{Get: func(context.Context) (string, error) { return text, nil }}
}

// Peer is where a delegation's requests go.
type Peer struct{ Supplier, Endpoint, Protocol, Delegation string }

// address has the endpoint, because any card can claim any supplier's name.
type address struct{ Supplier, Endpoint string }

type credentialsWanted struct {
	Peer             Peer
	Sources, Secrets []string
	FirstOnly        bool `json:"first_only"`
	Timeout          millis
}

func (c *command) findCredentials(ctx context.Context, wanted credentialsWanted) Object {
	type finding struct {
		credentials *Credentials
		answer      Object
	}
	found, err := callUser(ctx, wanted.Timeout, func(ctx context.Context) (finding, error) {
		for _, source := range wanted.Sources {
			credentials, err := c.credentialsFrom(ctx, source, wanted.Peer)
			if err != nil {
				return finding{}, err
			}
			if credentials != nil {
				answer, err := credentials.read(ctx, source, wanted)
				return finding{credentials, answer}, err
			}
		}
		return finding{}, nil
	})
	if c.caught = err; err != nil {
		return failedWith(err)
	}
	c.found = cmp.Or(found.credentials, c.found)
	return Object{"credentials": found.answer}
}

func (c *command) credentialsFrom(ctx context.Context, source string, peer Peer) (*Credentials, error) {
	h := c.host
	if source == "callback" && h.Credentials != nil {
		return h.Credentials(ctx, peer)
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return map[string]*Credentials{
		"given":      c.Credentials,
		"sender":     h.senders.find(peer.Delegation),
		"connection": h.connections[address{peer.Supplier, peer.Endpoint}],
	}[source], nil
}

func (c *Credentials) read(ctx context.Context, source string, wanted credentialsWanted) (Object, error) {
	secrets := Object{}
	for _, name := range wanted.Secrets {
		if secret, isSet := c.Secrets[name]; isSet && (len(secrets) == 0 || !wanted.FirstOnly) {
			text, err := secret.Get(ctx)
			if err != nil {
				return nil, err
			}
			secrets[name] = Object{"text": text, "renewable": secret.Renewable}
		}
	}
	answer := Object{"source": source, "secrets": secrets, "headers": Pairs(c.Header)}
	if c.ClientID != "" {
		answer["client"] = Object{"id": c.ClientID, "secret": Optional(c.ClientSecret)}
	}
	return answer, nil
}

// sender gives the credentials to keep for a delegation that this command has sent.
func (c *command) sender(sentToken string) *Credentials {
	if sentToken == "" || c.found == nil {
		return c.Credentials
	}
	// The token goes with its own client and headers, although the callback may have given them.
	sender := *c.found
	sender.Secrets = maps.Clone(sender.Secrets)
	sender.Secrets["sent_token"] = Fixed(sentToken)
	return &sender
}

const keptSenders = 100_000

// senders has the credentials that each open delegation was sent with. One that another process
// finishes is never removed, so they are kept in two generations, and the older is dropped whole.
type senders struct{ newer, older map[string]*Credentials }

func (s *senders) add(id string, credentials *Credentials) {
	if s.newer == nil || len(s.newer) >= keptSenders {
		s.newer, s.older = map[string]*Credentials{}, s.newer
	}
	s.newer[id] = credentials
}

func (s *senders) find(id string) *Credentials {
	if credentials, found := s.newer[id]; found {
		return credentials
	}
	return s.older[id]
}

func (s *senders) remove(id string) {
	delete(s.newer, id)
	delete(s.older, id)
}
