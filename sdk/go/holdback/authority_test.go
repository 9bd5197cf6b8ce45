package holdback_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/holdback"
)

// revocable gives terms whose token is revoked at a server of the test's, the list of tokens that
// it has revoked, and credentials that mint a fresh token each time.
func revocable(t *testing.T) (holdback.Terms, *journal, holdback.Credentials) {
	revoked := new(journal)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if id, secret, _ := r.BasicAuth(); r.URL.Path == "/revoke" && id == "buyer" && secret == "s3cret" {
			fmt.Fprintln(revoked, r.PostFormValue("token"))
		} else if strings.Contains(revoked.String(), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(server.Close)
	var minted atomic.Int32
	terms := holdback.Terms{Hold: "5.00 USD", Authority: &holdback.Authority{
		RevocationEndpoint: server.URL + "/revoke",
		Surfaces:           []holdback.Surface{{Name: "api", ProbeURL: server.URL + "/probe"}},
	}}
	return terms, revoked, holdback.Credentials{
		Token:        holdback.TokenFunc(func(context.Context) (string, error) { return fmt.Sprint(token, minted.Add(1)), nil }),
		ControlToken: holdback.StaticToken(token + "-control"), Client: holdback.OAuthClient{ID: "buyer", Secret: "s3cret"},
	}
}

func untilDenied(t *testing.T, delegation *holdback.Delegation) {
	t.Helper()
	equal(t, must(delegation.Denied(limited(t))).Authority, core.AuthorityDenied)
}

func TestOnlyTheWorksOwnTokenIsRevoked(t *testing.T) {
	ctx := begin(t)
	terms, revoked, minting := revocable(t)
	shop, gate := new(shop).open(t), runningGate(t)
	supplier := must(gate.Connect(ctx, shop.URL, holdback.SupplierConfig{Credentials: minting}))
	delegation := must(supplier.Delegate(ctx, holdback.Text("hang"), terms))
	shop.untilPlaced(t, 1)
	connect(ctx, gate, shop)
	ok(t, delegation.Revoke(ctx, ""))
	settled(t, delegation, "compensated")
	untilDenied(t, delegation)
	equal(t, strings.Fields(revoked.String())[0], token+"1")
}

func TestAfterARestartAFreshTokenIsNotRevokedInItsPlace(t *testing.T) {
	ctx := begin(t)
	terms, revoked, minting := revocable(t)
	shop, location := new(shop).open(t), sqliteFile(t)
	before := newGate(t, location, holdback.GateConfig{})
	supplier := must(before.Connect(ctx, shop.URL, holdback.SupplierConfig{Credentials: minting}))
	id := must(supplier.Delegate(ctx, holdback.Text("hang"), terms)).ID()
	crash(before)
	shop.untilPlaced(t, 1)

	var remembered atomic.Bool
	after := newGate(t, location, holdback.GateConfig{Credentials: func(context.Context, holdback.Peer) (holdback.Credentials, error) {
		found := minting
		if remembered.Load() {
			found.SentToken = holdback.StaticToken(token + "1")
		}
		return found, nil
	}})
	running(t, after.Run)
	delegation := must(after.Get(ctx, id))
	ok(t, delegation.Revoke(ctx, ""))
	equal(t, settled(t, delegation, "compensated").Authority, core.AuthorityRevoking)
	equal(t, revoked.String(), "")

	remembered.Store(true)
	untilDenied(t, delegation)
	equal(t, strings.Fields(revoked.String())[0], token+"1")
}

func TestATokenThatCannotBeRevokedAloneHoldsNothing(t *testing.T) {
	ctx := begin(t)
	terms, _, _ := revocable(t)
	shop, gate := new(shop).open(t), runningGate(t)
	for _, lacking := range []holdback.Credentials{
		{Client: holdback.OAuthClient{ID: "buyer"}},
		{Token: credentials.Token},
		{Client: holdback.OAuthClient{ID: "buyer"}, Token: credentials.Token, ControlToken: credentials.Token},
	} {
		supplier := must(gate.Connect(ctx, shop.URL, holdback.SupplierConfig{Credentials: lacking}))
		_, err := supplier.Delegate(ctx, holdback.Text("chairs"), terms)
		is(t, err, holdback.ErrInvalidInput)
	}
	equal(t, shop.executions.Load(), 0)
}

func TestTheTokenOfWorkThatIsPaidForStays(t *testing.T) {
	ctx := begin(t)
	terms, revoked, minting := revocable(t)
	supplier := must(runningGate(t).Connect(ctx, new(shop).open(t).URL, holdback.SupplierConfig{Credentials: minting}))
	for _, each := range []holdback.Terms{terms, {Hold: "1.00 USD"}} {
		_, err := must(supplier.Delegate(ctx, holdback.Text("chairs"), each)).Denied(ctx)
		is(t, err, holdback.ErrNotAllowed)
	}
	equal(t, revoked.String(), "")
}

func jwt(scope string, life time.Duration) string {
	claims := fmt.Appendf(nil, `{"scope":%q,"exp":%d}`, scope, time.Now().Add(life).Unix())
	return "eyJhbGciOiJub25lIn0." + base64.RawURLEncoding.EncodeToString(claims) + ".eA"
}

func TestBothTokensMustSeeTheWorkThrough(t *testing.T) {
	ctx := begin(t)
	shop, gate := new(shop).open(t), runningGate(t)
	brief := jwt("cancel", 10*time.Minute)
	refreshing := holdback.TokenFunc(func(context.Context) (string, error) { return brief, nil })
	delegate := func(given holdback.Credentials) error {
		rules := holdback.Admission{Require: map[string][]string{"cancel": {"cancel"}}, Hops: []holdback.Hop{{Name: "planner"}}}
		supplier := must(gate.Connect(ctx, shop.URL, holdback.SupplierConfig{Credentials: given, Admission: rules}))
		_, err := supplier.Delegate(ctx, holdback.Text("chairs"), holdback.Terms{Hold: "1.00 USD", Deadline: time.Now().Add(time.Hour)})
		return err
	}
	is(t, delegate(holdback.Credentials{Token: holdback.StaticToken(brief)}), holdback.ErrCapabilityScopeDivergence)
	narrow := holdback.StaticToken(jwt("read", 2*time.Hour))
	is(t, delegate(holdback.Credentials{Token: refreshing, ControlToken: narrow}), holdback.ErrCapabilityScopeDivergence)
	equal(t, len(must(gate.Holds(ctx, ""))), 0)
	ok(t, delegate(holdback.Credentials{Token: refreshing}))
}

func TestATokenThatAPeerQuotesIsNotLoggedReturnedOrStored(t *testing.T) {
	ctx := begin(t)
	location, log := sqliteFile(t), new(journal)
	shop := (&shop{intercept: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(bodyOf(r), "returnImmediately") {
			next.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(http.StatusInternalServerError)
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"bad %s"}}`, r.Header.Get("Authorization"))
	}}).open(t)
	gate := newGate(t, location, holdback.GateConfig{Logger: log.logger()})
	running(t, gate.Run)
	delegation := order(ctx, connect(ctx, gate, shop), "hang")
	ok(t, delegation.Revoke(ctx, ""))
	until(t, "the cancel fails", func() bool { return must(delegation.View(ctx)).LastError != "" })
	stored := append(must(os.ReadFile(location)), must(os.ReadFile(location+"-wal"))...)
	seen := fmt.Sprintf("%+v %v %#v %s %s", must(delegation.View(ctx)), must(delegation.Explain(ctx)), credentials, log, stored)
	equal(t, strings.Contains(seen, token), false)
}
