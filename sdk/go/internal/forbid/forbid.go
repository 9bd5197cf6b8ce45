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

// Handler answers with 403 each request that is marked before its body begins.
func Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			next.ServeHTTP(w, r) // Whatever changes anything is a POST.
			return
		}
		name, marked := rand.Text(), &writer{ResponseWriter: w, status: http.StatusOK}
		serving.Store(name, marked)
		defer serving.Delete(name)
		r = r.Clone(r.Context())
		r.Header.Set(Header, name)
		next.ServeHTTP(marked, r)
		marked.begin()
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

// writer holds the status back until there is a body, since A2A 0.3's handlers begin a stream before
// they have looked at its request.
type writer struct {
	http.ResponseWriter
	forbidden atomic.Bool
	status    int
	begun     bool
}

func (w *writer) WriteHeader(status int) { w.status = status }

func (w *writer) begin() {
	if w.forbidden.Load() {
		w.status = http.StatusForbidden
	}
	if !w.begun {
		w.begun = true
		w.ResponseWriter.WriteHeader(w.status)
	}
}

func (w *writer) Write(body []byte) (int, error) {
	w.begin()
	return w.ResponseWriter.Write(body)
}

func (w *writer) Flush() {
	if w.begun {
		_ = http.NewResponseController(w.ResponseWriter).Flush() // A broken connection shows at the next write.
	}
}

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }
