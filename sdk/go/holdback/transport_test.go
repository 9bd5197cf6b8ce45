package holdback_test

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/holdback"
)

// sendOnce orders from a plain agent at url, with no worker to try again.
func sendOnce(t *testing.T, client *http.Client, url string, header http.Header, terms holdback.Terms) *holdback.Delegation {
	card := must(json.Marshal(a2a.AgentCard{
		Name: "Shop", SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(url, a2a.TransportProtocolJSONRPC)},
	}))
	gate := newGate(t, sqliteFile(t), holdback.GateConfig{HTTPClient: client})
	supplier := must(gate.Connect(t.Context(), url, holdback.SupplierConfig{Card: string(card), Credentials: holdback.Credentials{Header: header}}))
	terms.Hold = "1.00 USD"
	return must(supplier.Delegate(limited(t), holdback.Text("chairs"), terms))
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestOnlyASendThatNeverHadAConnectionFreesItsHold(t *testing.T) {
	ctx := begin(t)
	refusing := serve(t, nil)
	refusing.Close()
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	cutting := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	wrapped := &http.Client{Transport: transportFunc(http.DefaultTransport.RoundTrip)}
	opaque := &http.Client{Transport: transportFunc(func(*http.Request) (*http.Response, error) { return nil, errors.New(token) })}

	for name, send := range map[string]struct {
		delegation *holdback.Delegation
		held       int64
	}{
		"refused":                  {sendOnce(t, nil, refusing.URL, nil, holdback.Terms{}), 0},
		"refused behind a wrapper": {sendOnce(t, wrapped, refusing.URL, nil, holdback.Terms{}), 0},
		"a bad certificate":        {sendOnce(t, nil, untrusted.URL, nil, holdback.Terms{}), 0},
		"a bad header":             {sendOnce(t, nil, cutting.URL, http.Header{"X-Api-Key": {"two\nlines"}}, holdback.Terms{}), 0},
		"cut":                      {sendOnce(t, nil, cutting.URL, nil, holdback.Terms{}), 100},
		"an unknown transport":     {sendOnce(t, opaque, refusing.URL, nil, holdback.Terms{}), 100},
	} {
		ok(t, send.delegation.Revoke(ctx, ""))
		if view := must(send.delegation.View(ctx)); view.Held != send.held || strings.Contains(view.LastError, token) {
			t.Errorf("%s: %+v", name, view)
		}
	}
}

func TestASendIsNotRepeatedOnAReusedConnection(t *testing.T) {
	ctx := begin(t)
	var orders atomic.Int32
	server := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if strings.Contains(bodyOf(r), "SendMessage") {
			orders.Add(1)
			panic(http.ErrAbortHandler)
		}
	})
	must(server.Client().Get(server.URL)).Body.Close()
	delegation := sendOnce(t, server.Client(), server.URL, http.Header{"Idempotency-Key": {"req-1"}}, holdback.Terms{})
	equal(t, must(delegation.View(ctx)).Task, core.TaskInDoubt)
	equal(t, orders.Load(), 1)
}

func TestASendIsCutAtItsTimeLimitAndStaysInDoubt(t *testing.T) {
	ctx := begin(t)
	var isFirst atomic.Bool
	isFirst.Store(true)
	server := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if bodyOf(r); isFirst.Swap(false) {
			<-r.Context().Done()
		}
	})
	view := must(sendOnce(t, nil, server.URL, nil, holdback.Terms{SendWithin: 10 * time.Second}).View(ctx))
	equal(t, view.Task, core.TaskInDoubt)
	equal(t, view.Held, 100)
}

func TestTheLimitCountsWhatIsDecompressed(t *testing.T) {
	t.Parallel()
	for _, media := range []string{"application/json", "text/event-stream"} {
		endless := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if !strings.Contains(bodyOf(r), "SendMessage") {
				return
			}
			w.Header().Set("Content-Type", media)
			w.Header().Set("Content-Encoding", "gzip")
			zipped, filler := must(gzip.NewWriterLevel(w, gzip.BestSpeed)), []byte(strings.Repeat("x", 1<<20))
			for r.Context().Err() == nil {
				zipped.Write(filler)
				zipped.Flush()
			}
		})
		view := must(sendOnce(t, nil, endless.URL, nil, holdback.Terms{}).View(t.Context()))
		equal(t, view.Held, 100)
		contains(t, view.LastError, "over the limit")
	}
}

func TestACompressedAnswerIsReadWhateverTheUsersHeadersAskFor(t *testing.T) {
	ctx := begin(t)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var call struct{ ID json.RawMessage }
		must(0, json.NewDecoder(r.Body).Decode(&call))
		w.Header().Set("Content-Encoding", r.Header.Get("Accept-Encoding"))
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		// The timestamp has no zone, which the official type refuses.
		fmt.Fprintf(zipped, `{"jsonrpc":"2.0","id":%s,"result":{"task":{"id":"t-1","artifacts":[{"parts":[{"text":"ordered"}]}],
			"status":{"state":"TASK_STATE_COMPLETED","timestamp":"2026-01-01T00:00:00"}}}}`, call.ID)
	})
	delegation := sendOnce(t, nil, server.URL, http.Header{"accept-encoding": {"zstd"}}, holdback.Terms{})
	equal(t, artifact(must(delegation.Result(ctx))), "ordered")
}

func TestATokenCallbackThatFailsOrPanicsHoldsNothing(t *testing.T) {
	ctx := begin(t)
	shop, gate, vaultIsDown := new(shop).open(t), runningGate(t), errors.New("the vault is down")
	delegate := func(get func(context.Context) (string, error)) error {
		config := holdback.SupplierConfig{Credentials: holdback.Credentials{Token: holdback.TokenFunc(get)}}
		supplier, err := gate.Connect(ctx, shop.URL, config)
		if err == nil {
			_, err = supplier.Delegate(ctx, holdback.Text("chairs"), holdback.Terms{Hold: "1.00 USD"})
		}
		return err
	}
	is(t, delegate(func(context.Context) (string, error) { return "", vaultIsDown }), vaultIsDown)
	contains(t, delegate(func(context.Context) (string, error) { panic(token) }).Error(), "panicked with a string at transport_test.go")
	equal(t, len(must(gate.Holds(ctx, ""))), 0)
}
