package holdback

import (
	"errors"
	"io"
	"net/http"
	"net/url"

	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

const (
	minSecretBytes = 16
	maxPushBytes   = 16 << 20
)

// Webhook says where suppliers push their updates.
type Webhook struct {
	// URL is where suppliers reach [Gate.ReceivePush].
	URL string
	// Secret is at least 16 random bytes, the same on every replica. Each delegation's token is
	// derived from it, so none is stored and no supplier can speak for another.
	Secret []byte
}

func (w *Webhook) validate() error {
	if address, err := url.Parse(w.URL); err != nil || address.Host == "" {
		return refuse(ErrInvalidInput, "Webhook.URL is not an absolute URL")
	}
	if len(w.Secret) < minSecretBytes {
		return refuse(ErrInvalidInput, "Webhook.Secret is shorter than %d bytes", minSecretBytes)
	}
	return nil
}

// ReceivePush is the [http.HandlerFunc] for the [Webhook]'s URL.
func (g *Gate) ReceivePush(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxPushBytes))
	_, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	if err == nil {
		err = g.run(r.Context(), "receive_push", object{"headers": host.Pairs(r.Header), "body": string(body)}, nil)
	}
	switch {
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
	case errors.Is(err, ErrNotAllowed):
		w.WriteHeader(http.StatusUnauthorized)
	case isTooLarge || errors.Is(err, ErrTooLarge):
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	case errors.Is(err, ErrInvalidInput):
		w.WriteHeader(http.StatusBadRequest)
	case errors.Is(err, ErrNotFound):
		w.WriteHeader(http.StatusNotFound)
	default:
		g.host.Report(r.Context(), "record a push", err)
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}
