package holdback

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

const minPushSecretBytes = 16

// Push says where suppliers send their updates.
type Push struct {
	// URL is where suppliers reach [Gate.PushHandler].
	URL string
	// Secret is at least 16 random bytes, the same on every replica. Each delegation's token is
	// derived from it, so none is stored and no supplier can speak for another.
	Secret []byte
}

func (p *Push) validate() error {
	if p == nil {
		return nil
	}
	if address, err := url.Parse(p.URL); err != nil || address.Host == "" {
		return refuse(ErrInvalidInput, "Push.URL is not an absolute URL")
	}
	if len(p.Secret) < minPushSecretBytes {
		return refuse(ErrInvalidInput, "Push.Secret is shorter than %d bytes", minPushSecretBytes)
	}
	return nil
}

func (p *Push) token(id string) string {
	mac := hmac.New(sha256.New, p.Secret)
	mac.Write([]byte(id))
	return hex.EncodeToString(mac.Sum(nil))
}

func (p *Push) configFor(id string) *a2a.PushConfig {
	address, _ := url.Parse(p.URL) // NewGate checked it.
	query := address.Query()
	query.Set("delegation", id)
	address.RawQuery = query.Encode()
	return &a2a.PushConfig{URL: address.String(), Token: p.token(id)}
}

// PushHandler takes suppliers' push notifications. Serve it at [Push.URL].
func (g *Gate) PushHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(g.takePush(r))
	})
}

func (g *Gate) takePush(r *http.Request) (status int) {
	id := r.URL.Query().Get("delegation")
	token := cmp.Or(r.Header.Get("A2A-Notification-Token"), r.Header.Get("X-A2A-Notification-Token"))
	if g.push == nil || !hmac.Equal([]byte(token), []byte(g.push.token(id))) {
		return http.StatusUnauthorized
	}
	body, err := readMessage(r.Body)
	if err == nil {
		err = g.observe(r.Context(), id, string(body))
	}
	switch {
	// An update that overtakes the send's answer is not allowed yet, and a poll will find it.
	case err == nil || errors.Is(err, ErrNotAllowed):
		return http.StatusNoContent
	case errors.Is(err, errLongAnswer) || errors.Is(err, ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, ErrInvalidInput):
		return http.StatusBadRequest
	case errors.Is(err, ErrNotFound):
		return http.StatusNotFound
	}
	g.report(r.Context(), "record a push", id, err)
	return http.StatusServiceUnavailable
}
