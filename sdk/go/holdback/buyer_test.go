package holdback_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/holdback"
)

func onEveryWire(t *testing.T, test func(t *testing.T, ctx context.Context, shop *shop)) {
	t.Parallel()
	for _, binding := range []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON} {
		for _, wire := range []struct {
			version   a2a.ProtocolVersion
			streaming bool
		}{{"1.0", false}, {"1.0", true}, {"0.3", false}, {"0.3", true}} {
			t.Run(fmt.Sprintf("%s %+v", binding, wire), func(t *testing.T) {
				ctx := begin(t)
				can := a2a.AgentCapabilities{Streaming: wire.streaming}
				test(t, ctx, (&shop{binding: binding, version: wire.version, can: can}).open(t))
			})
		}
	}
}

func artifact(result holdback.Result) string {
	if result.Task == nil || len(result.Task.Artifacts) == 0 {
		return fmt.Sprintf("no artifact in %+v", result)
	}
	return result.Task.Artifacts[0].Parts[0].Text()
}

func trail(ctx context.Context, delegation *holdback.Delegation) (lines string) {
	for _, record := range must(delegation.Records(ctx)) {
		lines += record.Line + "\n"
	}
	return lines
}

func bodyOf(r *http.Request) string {
	body := must(io.ReadAll(r.Body))
	r.Body = io.NopCloser(bytes.NewReader(body))
	return string(body)
}

func TestCompletedWorkIsPaidFor(t *testing.T) {
	onEveryWire(t, func(t *testing.T, ctx context.Context, shop *shop) {
		delegation := order(ctx, connect(ctx, runningGate(t), shop), "chairs")
		equal(t, settled(t, delegation, "completed").Spent, 125000)
		shop.down.Store(true) // The result was saved with the close.
		equal(t, artifact(must(delegation.Result(ctx))), "ordered chairs")
		is(t, delegation.Revoke(ctx, ""), holdback.ErrNotAllowed)
	})
}

func TestRevokedWorkIsUndoneAndKeepsItsPartialArtifacts(t *testing.T) {
	onEveryWire(t, func(t *testing.T, ctx context.Context, shop *shop) {
		delegation := order(ctx, connect(ctx, runningGate(t), shop), "hang")
		shop.untilPlaced(t, 1)
		watch := shop.binding == a2a.TransportProtocolJSONRPC && shop.version == a2a.Version
		if watch {
			shop.untilArtifact(t, delegation)
		}
		ok(t, delegation.Revoke(ctx, "plans changed"))
		equal(t, settled(t, delegation, "compensated").Released, 125000)
		equal(t, shop.erp.tally(), tally{placed: 1})
		result := must(delegation.Result(ctx))
		equal(t, result.Task.Status.State, a2a.TaskStateCanceled)
		if watch {
			equal(t, artifact(result), "ordered hang")
			is(t, <-shop.causes, holdback.ErrFenced)
		}
		equal(t, shop.cancels.Load(), 1)
		contains(t, trail(ctx, delegation), "plans changed")
		until(t, "no stream is open", func() bool { return shop.serving.Load() == 0 })
	})
}

func TestAQuestionIsAnswered(t *testing.T) {
	onEveryWire(t, func(t *testing.T, ctx context.Context, shop *shop) {
		delegation := order(ctx, connect(ctx, runningGate(t), shop), "ask")
		asked := must(delegation.Result(ctx))
		equal(t, asked.View.Task, core.TaskInterrupted)
		equal(t, asked.Task.Status.Message.Parts[0].Text(), "which colour?")
		ok(t, delegation.Answer(ctx, holdback.Text("blue")))
		equal(t, artifact(must(delegation.Result(ctx))), "ordered blue")
		settled(t, delegation, "completed")
		is(t, delegation.Answer(ctx, holdback.Text("red")), holdback.ErrNotAllowed)
	})
}

func TestAStreamNeedsNoWorker(t *testing.T) {
	ctx := begin(t)
	shop := (&shop{can: a2a.AgentCapabilities{Streaming: true}}).open(t)
	delegation := order(ctx, connect(ctx, newGate(t, sqliteFile(t), holdback.GateConfig{}), shop), "chairs")
	settled(t, delegation, "completed")
}

func TestStoppingTheWorkerClosesItsStreams(t *testing.T) {
	ctx := begin(t)
	shop := (&shop{can: a2a.AgentCapabilities{Streaming: true}}).open(t)
	gate := newGate(t, sqliteFile(t), holdback.GateConfig{})
	stop := running(t, gate.Run)
	delegation := order(ctx, connect(ctx, gate, shop), "hang")
	until(t, "the stream is open", func() bool { return shop.serving.Load() > 0 })
	stop()
	until(t, "the stream is closed", func() bool { return shop.serving.Load() == 0 })
	equal(t, must(delegation.View(ctx)).Obligation, core.ObligationOpen)
}

func TestPushedUpdatesCloseTheHold(t *testing.T) {
	ctx := begin(t)
	proceed := make(chan struct{})
	shop := (&shop{can: a2a.AgentCapabilities{PushNotifications: true}, beforeApply: func() error { <-proceed; return nil }}).open(t)
	mux := http.NewServeMux()
	hook := httptest.NewServer(mux)
	defer hook.Close()
	// No worker runs, so nothing is polled.
	webhook := &holdback.Webhook{URL: hook.URL + "/push", Secret: []byte("sixteen or more bytes")}
	gate := newGate(t, sqliteFile(t), holdback.GateConfig{Webhook: webhook})
	mux.HandleFunc("POST /push", gate.ReceivePush)
	delegation := must(connect(ctx, gate, shop).Delegate(ctx, holdback.Text("chairs"), holdback.Terms{Hold: "1.00 USD", ID: "order-1"}))

	notify := func(token string) int {
		body := fmt.Sprintf(`{"statusUpdate":{"taskId":%q,"status":{"state":"TASK_STATE_WORKING"}}}`, must(delegation.View(ctx)).TaskID)
		request, answer := httptest.NewRequest(http.MethodPost, "/push", strings.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("X-A2A-Notification-Token", token)
		mux.ServeHTTP(answer, request)
		return answer.Code
	}
	const derived = "b3JkZXItMQ==.9437e9eaded8610fbf7ea83a4d4cc66c5e8b0c6b31a53f5e04ec095d7b5f7ef5" // As every SDK derives it.
	equal(t, notify(derived), http.StatusNoContent)
	for _, forged := range []string{"", "guess?", strings.Replace(derived, "MQ", "Mg", 1), derived[:len(derived)-1]} {
		equal(t, notify(forged), http.StatusUnauthorized)
	}

	close(proceed)
	settled(t, delegation, "completed")
	equal(t, artifact(must(delegation.Result(ctx))), "ordered chairs")
}

func TestAnAnswerByMessageCompletes(t *testing.T) {
	onEveryWire(t, func(t *testing.T, ctx context.Context, shop *shop) {
		delegation := order(ctx, connect(ctx, runningGate(t), shop), "chat")
		equal(t, must(delegation.Result(ctx)).Message.Parts[0].Text(), "hello")
		settled(t, delegation, "completed")
	})
}

func TestAFollowUpSharesTheContext(t *testing.T) {
	ctx := begin(t)
	first := order(ctx, connect(ctx, runningGate(t), new(shop).open(t)), "chairs")
	second := must(first.FollowUp(ctx, holdback.Text("tables"), holdback.Terms{Hold: "10.00 USD", Settle: "manual"}))
	before, after := must(first.Result(ctx)), must(second.Result(ctx))
	equal(t, after.Task.ContextID, before.Task.ContextID)
	equal(t, artifact(after), "ordered tables")

	equal(t, after.View.Held, 1000)
	is(t, second.Accept(ctx, "9.00 EUR"), holdback.ErrInvalidInput)
	ok(t, second.Accept(ctx, "9.00 USD"))
	equal(t, settled(t, second, "completed").Spent, 900)
}

func TestANarrowTokenHoldsAndSendsNothing(t *testing.T) {
	ctx := begin(t)
	shop, gate := (&shop{scopes: []string{"read", "write"}}).open(t), runningGate(t)
	supplier := must(gate.Connect(ctx, shop.URL, holdback.SupplierConfig{Credentials: credentials, Scopes: "write"}))
	_, err := supplier.Delegate(ctx, holdback.Text("chairs"), holdback.Terms{Hold: "1.00 USD", Skill: "procure", Key: "req-1"})
	is(t, err, holdback.ErrCapabilityScopeDivergence)
	contains(t, err.Error(), "read")
	_, err = gate.Find(ctx, "req-1")
	is(t, err, holdback.ErrNotFound)
	equal(t, shop.executions.Load(), 0)
}

func TestAnAdvisoryShortfallIsAdmittedWithOneWarning(t *testing.T) {
	ctx := begin(t)
	shop, log := (&shop{version: "0.3", scopes: []string{"read", "write"}}).open(t), new(journal)
	gate := newGate(t, sqliteFile(t), holdback.GateConfig{Logger: log.logger()})
	card := string(must(json.Marshal(shop.card())))
	supplier := must(gate.Connect(ctx, "", holdback.SupplierConfig{Credentials: credentials, Scopes: "write", Card: card}))
	order(ctx, supplier, "chairs")
	order(ctx, supplier, "desks")
	equal(t, strings.Count(log.String(), "admitted with a warning"), 1)
	equal(t, supplier.Cooperative(), false)
}

func TestALostAnswerOrdersOnce(t *testing.T) {
	ctx := begin(t)
	var sends atomic.Int32
	shop := (&shop{intercept: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		body := bodyOf(r)
		if strings.Contains(body, "ListTasks") {
			panic(http.ErrAbortHandler)
		}
		if strings.Contains(body, "SendMessage") && sends.Add(1) == 1 {
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	}}).open(t)
	delegation := order(ctx, connect(ctx, runningGate(t), shop), "chairs")
	settled(t, delegation, "completed")
	equal(t, sends.Load(), 2)
	equal(t, shop.executions.Load(), 1)
	equal(t, shop.erp.tally(), tally{placed: 1, open: 1})
}

func TestACallerThatStopsWaitingAbandonsNothing(t *testing.T) {
	ctx := begin(t)
	impatient, giveUp := context.WithCancel(ctx)
	returned := make(chan struct{})
	shop := (&shop{intercept: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		giveUp()
		<-returned
		next.ServeHTTP(w, r)
	}}).open(t)
	delegation := order(impatient, connect(ctx, runningGate(t), shop), "chairs")
	view, err := delegation.Settled(impatient)
	close(returned)
	is(t, err, holdback.ErrCompensationUnconfirmed)
	is(t, err, context.Canceled)
	equal(t, view.Held, 125000)
	settled(t, delegation, "completed")
}

func TestARefusedSendNeverStarted(t *testing.T) {
	ctx := begin(t)
	shop := (&shop{can: a2a.AgentCapabilities{Streaming: true}, intercept: func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope"`)
		w.WriteHeader(http.StatusForbidden)
	}}).open(t)
	delegation := order(ctx, connect(ctx, runningGate(t), shop), "chairs")
	equal(t, settled(t, delegation, "never_started").Released, 125000)
	equal(t, must(delegation.Result(ctx)).Task, nil)
}

func TestNoRedirectIsFollowedAndNoHugeAnswerIsRead(t *testing.T) {
	ctx := begin(t)
	var followed atomic.Bool
	shop := (&shop{intercept: func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if r.URL.Path == "/elsewhere" {
			followed.Store(true)
		} else if strings.Contains(bodyOf(r), "huge") {
			w.Write(make([]byte, 17<<20))
		} else {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		}
	}}).open(t)
	supplier := connect(ctx, newGate(t, sqliteFile(t), holdback.GateConfig{}), shop)
	equal(t, must(order(ctx, supplier, "chairs").View(ctx)).Reason, "never_started")
	equal(t, followed.Load(), false)
	contains(t, must(order(ctx, supplier, "huge").View(ctx)).LastError, "over the limit")
}

func TestOnlyARulingReleasesAPlainSuppliersHold(t *testing.T) {
	ctx := begin(t)
	shop := (&shop{plain: true}).open(t)
	delegation := order(ctx, connect(ctx, runningGate(t), shop), "hang")
	shop.untilPlaced(t, 1)
	ok(t, delegation.Revoke(ctx, ""))
	view := must(delegation.Result(ctx)).View
	equal(t, view.Task, core.TaskCanceled)
	equal(t, view.Held, 125000)
	equal(t, shop.erp.tally().open, 1)

	ruling := holdback.Ruling{Verdict: "write_off", Amount: "300.00 USD", By: "treasury", Reason: "restocking"}
	newKey := must(holdback.GenerateKey(holdback.ES256))
	is(t, delegation.Rule(ctx, newKey, ruling), holdback.ErrEvidenceRefused)
	ok(t, delegation.Rekey(ctx, holdback.Pins{Oversight: must(holdback.PublicKeys(newKey))}))
	ok(t, delegation.Rule(ctx, newKey, ruling))
	equal(t, settled(t, delegation, "written_off").WrittenOff, 30000)
}

func TestARotatedKeyIsFetchedFromTheCard(t *testing.T) {
	ctx := begin(t)
	before := (&shop{location: sqliteFile(t), tasks: taskstore.NewInMemory(nil)}).open(t)
	delegation := order(ctx, connect(ctx, runningGate(t), before), "hang")
	before.untilArtifact(t, delegation)
	before.stopWorker()
	before.replacedBy.Store((&shop{location: before.location, tasks: before.tasks, erp: before.erp}).open(t))
	ok(t, delegation.Revoke(ctx, ""))
	settled(t, delegation, "compensated")
	contains(t, trail(ctx, delegation), "refused")
}

func TestAPinnedKeyIsNotTakenFromTheCard(t *testing.T) {
	ctx := begin(t)
	key := must(holdback.GenerateKey(holdback.Ed25519))
	shop := (&shop{config: holdback.LedgerConfig{Signer: key}}).open(t)
	other := must(holdback.PublicKeys(must(holdback.GenerateKey(holdback.Ed25519))))
	supplier := must(runningGate(t).Connect(ctx, shop.URL, holdback.SupplierConfig{Credentials: credentials, Keys: other}))
	delegation := order(ctx, supplier, "hang")
	shop.untilPlaced(t, 1)
	ok(t, delegation.Revoke(ctx, ""))
	until(t, "a receipt is refused", func() bool {
		return strings.Contains(trail(ctx, delegation), "refused")
	})
	equal(t, must(delegation.View(ctx)).Held, 125000)
	ok(t, delegation.Rekey(ctx, holdback.Pins{Keys: must(holdback.PublicKeys(key))}))
	ok(t, delegation.Retry(ctx))
	settled(t, delegation, "compensated")
}

func TestARestartResumesAndNoTokenIsKept(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, ctx context.Context, fresh func() string) {
		location, log := fresh(), new(journal)
		var controlled atomic.Bool
		shop := (&shop{intercept: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			controlled.Store(r.Header.Get("Authorization") == "Bearer "+token+"-control")
			next.ServeHTTP(w, r)
		}}).open(t)
		before := newGate(t, location, holdback.GateConfig{})
		sent := must(connect(ctx, before, shop).Delegate(ctx, holdback.Text("hang"), holdback.Terms{Hold: "5.00 USD", Key: "req-1"}))
		crash(before)
		shop.untilPlaced(t, 1)
		// A gate with no credentials only saves the revoke.
		ok(t, must(newGate(t, location, holdback.GateConfig{}).Get(ctx, sent.ID())).Revoke(ctx, ""))

		var vaultIsUp atomic.Bool
		after := newGate(t, location, holdback.GateConfig{
			Logger: log.logger(),
			Credentials: func(_ context.Context, peer holdback.Peer) (holdback.Credentials, error) {
				if !vaultIsUp.Load() || peer != (holdback.Peer{Supplier: issuer, Endpoint: shop.URL, Protocol: "a2a", Delegation: sent.ID()}) {
					return holdback.Credentials{}, errors.New("the vault is down: " + token)
				}
				return holdback.Credentials{ControlToken: holdback.StaticToken(token + "-control")}, nil
			},
		})
		running(t, after.Run)
		resumed := must(after.Find(ctx, "req-1"))
		contains(t, untilObligation(t, resumed, core.ObligationCompensationUnconfirmed).LastError, "no credential")
		vaultIsUp.Store(true)
		ok(t, resumed.Retry(ctx))
		settled(t, must(after.Get(ctx, sent.ID())), "compensated")
		equal(t, controlled.Load(), true)

		var state core.Gate
		ok(t, direct(t, location).QueryRow("SELECT state FROM holdback_delegations").Scan(&state))
		var records []string
		for _, record := range must(resumed.Records(ctx)) {
			records = append(records, record.Line)
		}
		equal(t, must(core.VerifyTrail(state, records)), len(records))
		contains(t, string(must(resumed.Timeline(ctx))), sent.ID())
		if kept := fmt.Sprint(records, log); strings.Contains(kept, token) {
			t.Error(kept)
		}
	})
}

func TestADeadSupplierDoesNotStarveAnother(t *testing.T) {
	ctx := begin(t)
	var stuck atomic.Int32
	dead := (&shop{config: holdback.LedgerConfig{Issuer: "https://dead.example"}, intercept: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(bodyOf(r), "SendMessage") {
			next.ServeHTTP(w, r)
			return
		}
		stuck.Add(1)
		defer stuck.Add(-1)
		<-r.Context().Done()
	}}).open(t)
	gate := newGate(t, sqliteFile(t), holdback.GateConfig{})
	unlucky := connect(ctx, gate, dead)
	for range 70 {
		order(ctx, unlucky, "ask")
	}
	running(t, gate.Run)
	until(t, "polls are stuck", func() bool { return stuck.Load() >= 8 })
	settled(t, order(ctx, connect(ctx, gate, new(shop).open(t)), "chairs"), "completed")
	if count := stuck.Load(); count > 16 {
		t.Errorf("%d requests are stuck on one supplier", count)
	}
}

func TestADeadlineRevokes(t *testing.T) {
	ctx := begin(t)
	shop, calendar := new(shop).open(t), new(clock)
	gate := newGate(t, sqliteFile(t), holdback.GateConfig{Clock: calendar.now})
	running(t, gate.Run)
	terms := holdback.Terms{Hold: "5.00 USD", Deadline: time.Now().Add(time.Hour)}
	delegation := must(connect(ctx, gate, shop).Delegate(ctx, holdback.Text("hang"), terms))
	shop.untilPlaced(t, 1)
	calendar.skip(time.Hour)
	settled(t, delegation, "compensated")
}

func TestBadInputNamesItsCause(t *testing.T) {
	ctx := begin(t)
	shop, gate := new(shop).open(t), runningGate(t)
	supplier := must(gate.Connect(ctx, " "+shop.URL+"/.well-known/agent-card.json\n", holdback.SupplierConfig{}))
	for cause, terms := range map[string]holdback.Terms{
		"procure":  {Hold: "1.00 USD", Skill: "juggle"},
		"currency": {Hold: "1.00 USD", FeeCap: "1.00 EUR"},
		"q9":       {Hold: "1.00 USD", Budget: "q9"},
		"manual":   {Hold: "1.00 USD", Settle: "never"},
	} {
		_, err := supplier.Delegate(ctx, holdback.Text("chairs"), terms)
		is(t, err, holdback.ErrInvalidInput)
		contains(t, err.Error(), cause)
	}
	_, err := supplier.Delegate(ctx, nil, holdback.Terms{Hold: "1.00 USD"})
	is(t, err, holdback.ErrInvalidInput)
	for _, pasted := range []string{"half\nand half", `{"error":"invalid_grant"}`} {
		config := holdback.SupplierConfig{Credentials: holdback.Credentials{Token: holdback.StaticToken(pasted)}}
		_, err = must(gate.Connect(ctx, shop.URL, config)).Delegate(ctx, holdback.Text("chairs"), holdback.Terms{Hold: "1.00 USD"})
		is(t, err, holdback.ErrInvalidInput)
	}
	_, err = gate.Connect(ctx, shop.URL, holdback.SupplierConfig{Updates: holdback.Stream})
	is(t, err, holdback.ErrInvalidInput)
	_, err = gate.Connect(ctx, "supplier.example", holdback.SupplierConfig{})
	is(t, err, holdback.ErrInvalidInput)
	equal(t, shop.executions.Load(), 0)
}

func TestAReplyIsNotTakenForANewOrder(t *testing.T) {
	ctx := begin(t)
	shop, reply := new(shop).open(t), holdback.Text("blue")
	reply.TaskID = "t-1"
	_, err := connect(ctx, runningGate(t), shop).Delegate(ctx, reply, holdback.Terms{Hold: "1.00 USD"})
	is(t, err, holdback.ErrInvalidInput)
	equal(t, shop.executions.Load(), 0)
}

func TestAStructuredMessageGoesWithATokenResponsesToken(t *testing.T) {
	ctx := begin(t)
	var sent journal
	shop := (&shop{intercept: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		fmt.Fprintln(&sent, r.Header.Get("Authorization"), bodyOf(r))
		next.ServeHTTP(w, r)
	}}).open(t)
	response := holdback.StaticToken(`{"access_token": "` + token + `", "token_type": "Bearer", "expires_in": 3600}`)
	supplier := must(runningGate(t).Connect(ctx, shop.URL, holdback.SupplierConfig{Credentials: holdback.Credentials{Token: response}}))
	message := holdback.Data(map[string]any{"chairs": int64(9007199254740991)})
	settled(t, must(supplier.Delegate(ctx, message, holdback.Terms{Hold: "1.00 USD"})), "completed")
	contains(t, sent.String(), "Bearer "+token+" {")
	contains(t, sent.String(), `{"data":{"chairs":9007199254740991}}`)
}

func TestTheCallbacksTokenIsJudgedByTheConnectionsScopes(t *testing.T) {
	ctx := begin(t)
	shop := (&shop{scopes: []string{"write"}}).open(t)
	gate := newGate(t, sqliteFile(t), holdback.GateConfig{
		Credentials: func(context.Context, holdback.Peer) (holdback.Credentials, error) { return credentials, nil },
	})
	_, err := must(gate.Connect(ctx, shop.URL, holdback.SupplierConfig{Scopes: "read"})).Delegate(ctx, holdback.Text("chairs"), holdback.Terms{Hold: "1.00 USD"})
	is(t, err, holdback.ErrCapabilityScopeDivergence)
	settled(t, order(ctx, must(gate.Connect(ctx, shop.URL, holdback.SupplierConfig{Scopes: "write"})), "chairs"), "completed")
}

func TestEveryWirePushes(t *testing.T) {
	onEveryWire(t, func(t *testing.T, ctx context.Context, like *shop) {
		beforeApply, inFlight, letGo := held()
		defer letGo()
		can := a2a.AgentCapabilities{PushNotifications: true, Streaming: like.can.Streaming}
		shop := (&shop{binding: like.binding, version: like.version, can: can, beforeApply: beforeApply}).open(t)
		mux := http.NewServeMux()
		webhook := &holdback.Webhook{URL: serve(t, mux.ServeHTTP).URL, Secret: []byte("sixteen or more bytes")}
		gate := newGate(t, sqliteFile(t), holdback.GateConfig{Webhook: webhook})
		mux.HandleFunc("/", gate.ReceivePush)
		supplier := connect(ctx, gate, shop)
		equal(t, supplier.Updates(), holdback.Push)
		delegation := order(ctx, supplier, "chairs")
		<-inFlight
		letGo()
		untilObligation(t, delegation, core.ObligationClosed) // Only reading, so nothing is polled.
	})
}

func TestOpenHoldsFollowASupplierThatHasMoved(t *testing.T) {
	ctx := begin(t)
	before, gate := (&shop{location: sqliteFile(t), tasks: taskstore.NewInMemory(nil)}).open(t), runningGate(t)
	delegation := order(ctx, connect(ctx, gate, before), "hang")
	before.untilArtifact(t, delegation)
	before.down.Store(true)
	after := (&shop{location: before.location, tasks: before.tasks, erp: before.erp, config: before.config}).open(t)
	must(gate.Connect(ctx, after.URL, holdback.SupplierConfig{Credentials: credentials, MovedFrom: before.URL}))
	ok(t, delegation.Revoke(ctx, ""))
	settled(t, delegation, "compensated")
}
