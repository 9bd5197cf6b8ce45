package holdback

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"strings"
)

const minSecretBytes = 16

// Webhook says where suppliers push their updates.
type Webhook struct {
	// URL is where suppliers reach [Gate.ReceivePush].
	URL string
	// Secret is at least 16 random bytes, the same on every replica. Each delegation's token is
	// derived from it, so none is stored and no supplier can speak for another.
	Secret []byte
}

func (w *Webhook) validate() error {
	if w == nil {
		return nil
	}
	if address, err := url.Parse(w.URL); err != nil || address.Host == "" {
		return refuse(ErrInvalidInput, "Webhook.URL is not an absolute URL")
	}
	if len(w.Secret) < minSecretBytes {
		return refuse(ErrInvalidInput, "Webhook.Secret is shorter than %d bytes", minSecretBytes)
	}
	return nil
}

// token is derived alike in every SDK, so that any process can take any notification.
func (w *Webhook) token(id string) string {
	mac := hmac.New(sha256.New, w.Secret)
	mac.Write([]byte(id))
	return base64.URLEncoding.EncodeToString([]byte(id)) + "." + hex.EncodeToString(mac.Sum(nil))
}

// delegationOf gives the id that a token was derived from, if it was.
func (w *Webhook) delegationOf(token string) (string, bool) {
	encoded, _, _ := strings.Cut(token, ".")
	id, err := base64.URLEncoding.DecodeString(encoded)
	return string(id), w != nil && err == nil && hmac.Equal([]byte(token), []byte(w.token(string(id))))
}

// ReceivePush is the [http.HandlerFunc] for the [Webhook]'s URL.
func (g *Gate) ReceivePush(w http.ResponseWriter, r *http.Request) { w.WriteHeader(g.takePush(r)) }

func (g *Gate) takePush(r *http.Request) (status int) {
	// The official servers do not agree on the header's name.
	id, ok := g.webhook.delegationOf(cmp.Or(r.Header.Get("A2A-Notification-Token"), r.Header.Get("X-A2A-Notification-Token")))
	if !ok {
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
