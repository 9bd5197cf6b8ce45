package holdback_test

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"
	"github.com/go-jose/go-jose/v4"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/holdback"
)

var receiptIn = regexp.MustCompile(`"receipt":"([^"]+)"`)

func (s *shop) params() (params struct {
	Ledger string
	Keys   jose.JSONWebKeySet
}) {
	response := must(http.Get(s.URL + a2asrv.WellKnownAgentCardPath))
	defer response.Body.Close()
	var card a2a.AgentCard
	must(0, json.NewDecoder(response.Body).Decode(&card))
	must(0, json.Unmarshal(must(json.Marshal(card.Capabilities.Extensions[0].Params)), &params))
	return params
}

// send sends the buyer's work for the delegation "d-1", or with "compensate" asks for its undo.
func (s *shop) send(bearer, text string) rpcAnswer {
	envelope := map[string]any{
		"delegation": "d-1", "delegator": buyer, "ledger": s.params().Ledger,
		"currency": "USD", "opened_at": "2026-01-01T00:00:00Z",
	}
	if text == "compensate" {
		envelope["compensate"] = true
	}
	message := holdback.Text(text)
	message.SetMeta(holdback.ExtensionURI, envelope)
	return s.rpc(bearer, "SendMessage", a2a.SendMessageRequest{Message: message, Config: &a2a.SendMessageConfig{ReturnImmediately: true}})
}

func (a rpcAnswer) task(t *testing.T) *a2a.Task {
	t.Helper()
	var result struct{ Task *a2a.Task }
	if json.Unmarshal(a.Result, &result) != nil || result.Task == nil {
		t.Fatalf("no task in %s, error %d", a.Result, a.Error.Code)
	}
	return result.Task
}

func (s *shop) cancel(bearer string, task a2a.TaskID) rpcAnswer {
	return s.rpc(bearer, "CancelTask", a2a.CancelTaskRequest{ID: task})
}

func (s *shop) state(task a2a.TaskID) a2a.TaskState {
	var got a2a.Task
	must(0, json.Unmarshal(s.rpc(token, "GetTask", a2a.GetTaskRequest{ID: task}).Result, &got))
	return got.Status.State
}

// held makes an order wait in flight until it is let go.
func held() (beforeApply func() error, inFlight chan struct{}, letGo func()) {
	inFlight, released := make(chan struct{}), make(chan struct{})
	return func() error { close(inFlight); <-released; return nil }, inFlight, sync.OnceFunc(func() { close(released) })
}

func TestTheCancelRace(t *testing.T) {
	onEveryStore(t, func(t *testing.T, ctx context.Context, fresh func() string) {
		beforeApply, inFlight, letGo := held()
		defer letGo()
		shop := (&shop{location: fresh(), beforeApply: beforeApply, config: holdback.LedgerConfig{AnswerWithin: time.Millisecond}}).open(t)
		gate := newGate(t, fresh(), holdback.GateConfig{})
		running(t, gate.Run)
		ok(t, gate.SetBudget(ctx, "q4", "2000.00 USD"))
		terms := holdback.Terms{Hold: "1250.00 USD", Budget: "q4"}
		delegation := must(connect(ctx, gate, shop).Delegate(ctx, holdback.Text("chairs"), terms))
		<-inFlight
		ok(t, delegation.Revoke(ctx, ""))

		equal(t, must(delegation.Result(ctx)).View.Task, core.TaskCanceled)
		equal(t, shop.erp.tally(), tally{})
		equal(t, must(gate.Budget(ctx, "q4")).Held, 125000)

		letGo()
		settled(t, delegation, "compensated")
		equal(t, shop.erp.tally(), tally{placed: 1})
		equal(t, must(gate.Budget(ctx, "q4")).Held, 0)
	})
}

func TestACancelOnAnotherReplicaStopsTheExecutor(t *testing.T) {
	onEveryStore(t, func(t *testing.T, _ context.Context, fresh func() string) {
		replica := func(first *shop) *shop {
			return (&shop{location: first.location, erp: first.erp, tasks: first.tasks, config: first.config}).open(t)
		}
		first := (&shop{location: fresh(), tasks: taskstore.NewInMemory(nil), config: holdback.LedgerConfig{AnswerWithin: patience}}).open(t)
		second := replica(first)
		task := first.send(token, "hang").task(t)
		until(t, "the executor waits", func() bool {
			return strings.Contains(string(first.rpc(token, "GetTask", a2a.GetTaskRequest{ID: task.ID}).Result), "artifactId")
		})
		equal(t, second.send(token, "hang").task(t).ID, task.ID)

		contains(t, string(second.cancel(token, task.ID).Result), `"receipt"`)
		equal(t, first.erp.tally(), tally{placed: 1})
		is(t, <-first.causes, holdback.ErrFenced)
		equal(t, second.executions.Load(), 0)
	})
}

func TestAJOSELibraryVerifiesTheReceiptInTheCancelResponse(t *testing.T) {
	t.Parallel()
	for name, signer := range map[string]crypto.Signer{
		"Ed25519": must(holdback.GenerateKey(holdback.Ed25519)),
		"ES256":   must(holdback.GenerateKey(holdback.ES256)),
		"any DER": must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)),
	} {
		t.Run(name, func(t *testing.T) {
			shop := (&shop{config: holdback.LedgerConfig{Signer: signer, AnswerWithin: patience}}).open(t)
			task := shop.send(token, "hang").task(t)
			shop.untilPlaced(t, 1)
			answer := shop.cancel(token, task.ID)
			contains(t, string(answer.Result), `"receipt"`)
			receipt := string(receiptIn.FindSubmatch(answer.Result)[1])

			jws := must(jose.ParseSignedCompact(receipt, []jose.SignatureAlgorithm{jose.EdDSA, jose.ES256}))
			equal(t, jws.Signatures[0].Header.ExtraHeaders["typ"], "holdback-receipt+jwt")
			type claims struct{ Iss, Aud, Sub, Task, Outcome string }
			var got claims
			ok(t, json.Unmarshal(must(jws.Verify(shop.params().Keys)), &got))
			equal(t, got, claims{issuer, buyer, "d-1", string(task.ID), "compensated"})
			if _, err := jws.Verify(oversight.Public()); err == nil {
				t.Error("another key verified it")
			}

			contains(t, string(must(core.Verify(receipt, must(holdback.PublicKeys(signer))))), "compensated")
			contains(t, string(shop.send(token, "compensate").Result), receipt)
			equal(t, shop.executions.Load(), 1)
		})
	}
}

func TestRacingSendsStartOneTask(t *testing.T) {
	onEveryStore(t, func(t *testing.T, _ context.Context, fresh func() string) {
		shop := (&shop{location: fresh()}).open(t)
		answers := make([]rpcAnswer, 6)
		var senders sync.WaitGroup
		for i := range answers {
			senders.Go(func() { answers[i] = shop.send(token, "twice") })
		}
		senders.Wait()
		id := answers[0].task(t).ID
		for _, answer := range answers {
			equal(t, answer.task(t).ID, id)
		}
		until(t, "the task completes", func() bool { return shop.state(id) == a2a.TaskStateCompleted })
		contains(t, string(shop.send(token, "twice").Result), "ordered twice")
		equal(t, shop.executions.Load(), 1)
		equal(t, shop.erp.tally(), tally{placed: 1, open: 1})
		equal(t, shop.cancel(token, id).Error.Code, -32002)
		equal(t, shop.erp.tally().open, 1)
	})
}

func TestWorkThatArrivesAfterItsCompensationIsRejected(t *testing.T) {
	t.Parallel()
	shop := (&shop{config: holdback.LedgerConfig{AnswerWithin: patience}}).open(t)
	contains(t, string(shop.send(token, "compensate").Result), `"receipt"`)
	equal(t, shop.send(token, "chairs").task(t).Status.State, a2a.TaskStateRejected)
	equal(t, shop.executions.Load(), 0)
}

func TestNobodyTouchesAnothersWork(t *testing.T) {
	t.Parallel()
	// This task store shows every task to everyone.
	shop := (&shop{tasks: taskstore.NewInMemory(nil)}).open(t)
	task := shop.send(token, "ask").task(t)
	until(t, "the task asks", func() bool { return shop.state(task.ID) == a2a.TaskStateInputRequired })
	answer := a2a.SendMessageRequest{Message: a2a.NewMessageForTask(a2a.MessageRoleUser, task, a2a.NewTextPart("blue"))}
	for _, stranger := range []string{"rival", ""} {
		for what, refused := range map[string]rpcAnswer{
			"cancel":     shop.cancel(stranger, task.ID),
			"compensate": shop.send(stranger, "compensate"),
			"send":       shop.send(stranger, "chairs"),
			"answer":     shop.rpc(stranger, "SendMessage", answer),
		} {
			if refused.Error.Code == 0 || refused.Error.Code == -32603 {
				t.Errorf("%q's %s got %s, error %d", stranger, what, refused.Result, refused.Error.Code)
			}
		}
	}
	equal(t, shop.rpc(token, "SendMessage", answer).task(t).Status.State, a2a.TaskStateCompleted)
	equal(t, shop.executions.Load(), 2)
}

func TestCallersMayBeMappedOrTrusted(t *testing.T) {
	t.Parallel()
	for bearer, config := range map[string]holdback.LedgerConfig{
		"":      {TrustMessage: true, AnswerWithin: patience},
		"alice": {AnswerWithin: patience, DelegatorOf: func(context.Context, *a2asrv.CallContext) (string, error) { return buyer, nil }},
	} {
		shop := (&shop{config: config}).open(t)
		task := shop.send(bearer, "hang").task(t)
		shop.untilPlaced(t, 1)
		contains(t, string(shop.cancel(bearer, task.ID).Result), `"receipt"`)
		equal(t, shop.erp.tally(), tally{placed: 1})
	}
}

func TestWorkWithoutTheExtensionIsUndoneToo(t *testing.T) {
	t.Parallel()
	shop := new(shop).open(t)
	request := a2a.SendMessageRequest{Message: holdback.Text("hang"), Config: &a2a.SendMessageConfig{ReturnImmediately: true}}
	task := shop.rpc(token, "SendMessage", request).task(t)
	shop.untilPlaced(t, 1)
	contains(t, string(shop.cancel(token, task.ID).Result), "TASK_STATE_CANCELED")
	until(t, "the order is void", func() bool { return shop.erp.tally().open == 0 })
}

func TestAFailedTaskIsUndoneUnasked(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"fail", "panic"} {
		shop := new(shop).open(t)
		equal(t, shop.rpc(token, "SendMessage", a2a.SendMessageRequest{Message: holdback.Text(text)}).task(t).Status.State, a2a.TaskStateFailed)
		until(t, "the order is void", func() bool { return shop.erp.tally() == tally{placed: 1} })
	}
}

func TestATaskWhoseLedgerIsLostTakesNoAnswer(t *testing.T) {
	t.Parallel()
	before := (&shop{tasks: taskstore.NewInMemory(nil)}).open(t)
	task := before.rpc(token, "SendMessage", a2a.SendMessageRequest{Message: holdback.Text("ask")}).task(t)
	restored := (&shop{tasks: before.tasks}).open(t)
	answer := a2a.SendMessageRequest{Message: a2a.NewMessageForTask(a2a.MessageRoleUser, task, a2a.NewTextPart("blue"))}
	equal(t, restored.rpc(token, "SendMessage", answer).Error.Code, -32001)
	equal(t, restored.executions.Load(), 0)
}

func TestATaskThatCouldNotBeAnsweredFails(t *testing.T) {
	t.Parallel()
	for scopes, want := range map[string]a2a.TaskState{"write": a2a.TaskStateFailed, "read write": a2a.TaskStateInputRequired} {
		config := holdback.LedgerConfig{
			Scopes:  map[string][]string{"get": {"read"}},
			GrantOf: func(*a2asrv.CallContext) core.Grant { return core.Scopes(scopes) },
		}
		shop := (&shop{config: config, scopes: []string{"write"}}).open(t)
		equal(t, shop.rpc(token, "SendMessage", a2a.SendMessageRequest{Message: holdback.Text("ask")}).task(t).Status.State, want)
	}
}

func TestAnAttemptInDoubtIsWaitedOut(t *testing.T) {
	ctx := begin(t)
	calendar, tried := new(clock), make(chan struct{})
	shop := (&shop{
		config:      holdback.LedgerConfig{Clock: calendar.now, AnswerWithin: time.Millisecond},
		beforeApply: func() error { close(tried); return errors.New("timed out") },
	}).open(t)
	delegation := order(ctx, connect(ctx, runningGate(t), shop), "carry on")
	<-tried
	shop.untilArtifact(t, delegation)
	// The executor has gone on to complete, which the ledger does not allow.
	ok(t, delegation.Revoke(ctx, ""))
	view := must(delegation.Result(ctx)).View
	equal(t, view.Task, core.TaskCanceled)
	equal(t, view.Held, 125000)
	calendar.skip(11 * time.Minute)
	settled(t, delegation, "compensated")
}

func TestACommitAfterItsLeaseIsNotPaidFor(t *testing.T) {
	ctx := begin(t)
	calendar, undone := new(clock), make(chan struct{})
	shop := (&shop{
		config:      holdback.LedgerConfig{Clock: calendar.now},
		beforeApply: func() error { calendar.skip(11 * time.Minute); <-undone; return nil },
		afterUndo:   sync.OnceValue(func() error { close(undone); return nil }),
	}).open(t)
	view := settled(t, order(ctx, connect(ctx, runningGate(t), shop), "chairs"), "compensated")
	equal(t, view.Task, core.TaskFailed)
	equal(t, view.Spent, 0)
	equal(t, shop.erp.tally(), tally{placed: 1})
}

func TestARefusedEffectNeedsNoCompensation(t *testing.T) {
	ctx := begin(t)
	shop := (&shop{beforeApply: func() error { return holdback.ErrNotApplied }}).open(t)
	view := settled(t, order(ctx, connect(ctx, runningGate(t), shop), "chairs"), "no_compensation_required")
	equal(t, view.Task, core.TaskFailed)
}

func TestWhatAnUndoMayAnswer(t *testing.T) {
	t.Parallel()
	revoked := func(t *testing.T, config holdback.LedgerConfig, answers ...func() error) *holdback.Delegation {
		ctx := begin(t)
		var calls atomic.Int32
		shop := (&shop{config: config, afterUndo: func() error { return answers[min(int(calls.Add(1)), len(answers))-1]() }}).open(t)
		terms := holdback.Terms{Hold: "1250.00 USD", FeeCap: "50.00 USD"}
		delegation := must(connect(ctx, runningGate(t), shop).Delegate(ctx, holdback.Text("hang"), terms))
		shop.untilPlaced(t, 1)
		ok(t, delegation.Revoke(ctx, ""))
		return delegation
	}
	says := func(err error) func() error { return func() error { return err } }
	t.Run("not yet, and then a fee", func(t *testing.T) {
		delegation := revoked(t, holdback.LedgerConfig{}, says(holdback.ErrNotYet), says(holdback.Fee("25.00 USD")))
		equal(t, settled(t, delegation, "compensated").Spent, 2500)
	})
	t.Run("irreversible", func(t *testing.T) {
		delegation := revoked(t, holdback.LedgerConfig{}, says(holdback.ErrIrreversible))
		equal(t, untilObligation(t, delegation, core.ObligationEscalated).Held, 125000)
	})
	t.Run("an error and a panic, whose text is neither logged nor stored", func(t *testing.T) {
		log, records := new(journal), new(journal)
		config := holdback.LedgerConfig{Logger: log.logger(), OnRecord: func(record holdback.AuditRecord) { records.Write([]byte(record.Line)) }}
		settled(t, revoked(t, config, says(errors.New(token)), func() error { panic(token) }, says(nil)), "compensated")
		contains(t, log.String(), "failed with a *errors.errorString")
		contains(t, log.String(), "panicked with a string at supplier_test.go")
		equal(t, strings.Contains(log.String()+records.String(), token), false)
	})
}

func TestAnEffectNeedsAnExecutorsContext(t *testing.T) {
	ctx := begin(t)
	shop := new(shop).open(t)
	_, err := shop.place.Named("second").Apply(ctx, "chairs")
	is(t, err, holdback.ErrNotAllowed)
	equal(t, shop.erp.tally(), tally{})
}

func TestAStrangerGets403AndItsHoldBack(t *testing.T) {
	onEveryWire(t, func(t *testing.T, ctx context.Context, shop *shop) {
		stranger := must(runningGate(t).Connect(ctx, shop.URL, holdback.SupplierConfig{}))
		settled(t, order(ctx, stranger, "chairs"), "never_started")
		equal(t, shop.executions.Load(), 0)
		if shop.binding == a2a.TransportProtocolJSONRPC && shop.version == a2a.Version {
			equal(t, shop.send("", "chairs").status, http.StatusForbidden)
			equal(t, shop.cancel(token, "unknown").status, http.StatusOK)
		}
	})
}

func TestACallerThatDelegatorOfRefusesGets403(t *testing.T) {
	t.Parallel()
	for refusal, want := range map[error]int{
		a2a.ErrUnauthorized: http.StatusForbidden, holdback.ErrNotAllowed: http.StatusForbidden, errors.New("the directory is down"): http.StatusOK,
	} {
		config := holdback.LedgerConfig{DelegatorOf: func(context.Context, *a2asrv.CallContext) (string, error) { return "", refusal }}
		shop := (&shop{config: config}).open(t)
		equal(t, shop.send(token, "chairs").status, want)
		equal(t, shop.executions.Load(), 0)
	}
}

func TestAReadOfACanceledTaskCarriesItsReceipt(t *testing.T) {
	t.Parallel()
	shop := (&shop{config: holdback.LedgerConfig{AnswerWithin: patience}}).open(t)
	task := shop.send(token, "hang").task(t)
	shop.untilPlaced(t, 1)
	shop.cancel(token, task.ID)
	contains(t, string(shop.rpc(token, "GetTask", a2a.GetTaskRequest{ID: task.ID}).Result), `"receipt"`)
}
