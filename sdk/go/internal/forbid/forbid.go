// Package forbid lets code behind a JSON-RPC server set the HTTP status 403, which those servers
// give it no way to do. The request is named in a header, since an MCP session's handlers get each
// request's headers but not its context.
package forbid

import (
	"crypto/rand"
	"net/http"
	"sync"
	"sync/atomic"
)

// Header names a request that [Handler] is serving.
const Header = "Holdback-Request"

// serving maps those names to their *writer.
var serving sync.Map

// Handler answers with 403 each request that is marked before its response begins.
func Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, marked := rand.Text(), &writer{ResponseWriter: w}
		serving.Store(name, marked)
		defer serving.Delete(name)
		r = r.Clone(r.Context())
		r.Header.Set(Header, name)
		next.ServeHTTP(marked, r)
	})
}

// Mark forbids the request whose [Header] has these values.
func Mark(names []string) {
	for _, name := range names {
		if found, ok := serving.Load(name); ok {
			found.(*writer).forbidden.Store(true)
		}
	}
}

type writer struct {
	http.ResponseWriter
	forbidden, begun atomic.Bool
}

func (w *writer) WriteHeader(status int) {
	if w.forbidden.Load() {
		status = http.StatusForbidden
	}
	if !w.begun.Swap(true) {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *writer) Write(body []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.ResponseWriter.Write(body)
}

func (w *writer) Flush() {
	w.WriteHeader(http.StatusOK)
	_ = http.NewResponseController(w.ResponseWriter).Flush() // A broken connection shows at the next write.
}

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }
