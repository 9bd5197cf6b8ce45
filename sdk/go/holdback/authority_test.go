package holdback_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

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
	terms := holdback.Terms{Hold: "5.00 USD", Authority: map[string]any{
		"revocation_endpoint": server.URL + "/revoke",
		"surfaces":            []any{map[string]any{"name": "api", "probe_url": server.URL + "/probe"}},
	}}
	return terms, revoked, holdback.Credentials{
		Token:        func(context.Context) (string, error) { return fmt.Sprint(token, minted.Add(1)), nil },
		ControlToken: holdback.StaticToken(token + "-control"), ClientID: "buyer", ClientSecret: "s3cret",
	}
}

func untilDenied(t *testing.T, delegation *holdback.Delegation) {
	t.Helper()
	until(t, "authority is denied", func() bool { return must(delegation.View(t.Context())).Authority == core.AuthorityDenied })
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
	before := must(newGate(t, location, holdback.GateConfig{}).Connect(ctx, shop.URL, holdback.SupplierConfig{Credentials: minting}))
	id := must(before.Delegate(ctx, holdback.Text("hang"), terms)).ID()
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
		{ClientID: "buyer"},
		{Token: credentials.Token},
		{ClientID: "buyer", Token: credentials.Token, ControlToken: credentials.Token},
	} {
		supplier := must(gate.Connect(ctx, shop.URL, holdback.SupplierConfig{Credentials: lacking}))
		_, err := supplier.Delegate(ctx, holdback.Text("chairs"), terms)
		is(t, err, holdback.ErrInvalidInput)
	}
	equal(t, shop.executions.Load(), 0)
}
