package core_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
)

var now = time.UnixMilli(1798192000000)

func terms(id string, amount int64) core.Terms {
	return core.Terms{
		ID: id, Protocol: "a2a", Endpoint: "https://supplier.example/agent", Class: "research",
		Delegator: "https://buyer.example", Supplier: "https://supplier.example",
		Amount: amount, Currency: "USD", Options: `{"exemption": "read_only"}`,
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestConcurrentCallersGetTheirOwnAnswers(t *testing.T) {
	var callers sync.WaitGroup
	var minted sync.Map
	for caller := range 32 {
		callers.Go(func() {
			for round := range 20 {
				amount := int64(caller*100 + round + 1)
				opened := must(core.Open(terms("", amount), now))
				view := must(opened.State.Revoke("", now)).View
				if view.ID != opened.View.ID || view.Released != amount {
					t.Errorf("%d was released as %+v", amount, view)
				}
				if _, again := minted.LoadOrStore(view.ID, true); again {
					t.Errorf("%s was minted twice", view.ID)
				}
			}
		})
	}
	callers.Wait()
}

func TestErrorsAreMatchedByCode(t *testing.T) {
	state := must(core.Open(terms("d-1", 100), now)).State
	_, unsettled := state.Release(now)
	_, forged := state.Present("a.b.c", now)
	_, damaged := (state[:len(state)-4] + "AAAA").Advance(now)
	_, huge := state.Observe(strings.Repeat("x", 25<<20), now)
	_, vague := core.ParseMoney("1,250 USD")
	_, negative := core.Open(terms("d-2", -1), now)
	for want, got := range map[*core.Error][]error{
		core.ErrCompensationUnconfirmed: {unsettled, forged},
		core.ErrEvidenceRefused:         {forged},
		core.ErrCorruptState:            {damaged},
		core.ErrTooLarge:                {huge},
		core.ErrInvalidInput:            {vague, negative},
	} {
		for _, err := range got {
			if !errors.Is(fmt.Errorf("wrapped: %w", err), want) {
				t.Errorf("%v is not %v", err, want)
			}
		}
	}
	if errors.Is(unsettled, core.ErrEvidenceRefused) {
		t.Error("a missing receipt is not a refused one")
	}
}

func TestAdmission(t *testing.T) {
	card := must(core.Prepare(`{"name": "Agent", "skills": [{"id": "work", "security": [{"oauth": ["read", "write"]}]}]}`)).Prepared
	const skill = `{"skill": "work"}`
	if decision := must(card.Check(core.Scopes("write"), skill, now)); decision.Verdict != "refused" || !slices.Equal(decision.Missing, []string{"read"}) {
		t.Errorf("%+v", decision)
	}
	if scopes := must(card.Attenuate(core.Token(`{"active": true, "scope": "admin read write"}`), skill, now)); !slices.Equal(scopes, []string{"read", "write"}) {
		t.Error(scopes)
	}
	if printed := fmt.Sprintf("%+v", core.Token("secret")); strings.Contains(printed, "secret") {
		t.Error(printed)
	}
}

func TestQueries(t *testing.T) {
	opened := must(core.Open(terms("d-1", 125000), now))
	if text := must(core.FormatMoney(core.Money{MinorUnits: opened.View.Held, Currency: "USD"})); text != "1250.00 USD" {
		t.Error(text)
	}
	if !opened.View.OpenedAt.Equal(now) {
		t.Error(opened.View.OpenedAt)
	}
	if ways := must(opened.State.Explain(now)); len(ways) == 0 {
		t.Error("nothing would close it")
	}
	if count := must(core.VerifyTrail(opened.State, []string{opened.Records[0].Line})); count != 1 {
		t.Error(count)
	}
	row := must(opened.State.TimelineRow())
	if !strings.Contains(row, "d-1") || !strings.HasPrefix(must(core.TimelineMetrics(row, "")), "{") {
		t.Error(row)
	}
}

func TestASendIsMadeWholeAndReportedAsNotStarted(t *testing.T) {
	sent := must(must(core.Open(terms("d-1", 100), now)).State.Submit(now))
	ticket := sent.Actions[0].Ticket
	request := must(sent.State.Request(ticket, `{"parts": [{"text": "40 chairs"}]}`)).Request
	if request.URL != "https://supplier.example/agent" || !strings.Contains(request.Body, "40 chairs") {
		t.Errorf("the request is %+v", request)
	}
	view := must(sent.State.Report(core.Outcome{Ticket: ticket, Body: "no credential"}, `{"failure": "unsendable"}`, now)).View
	if view.Reason != "never_started" || view.Released != 100 {
		t.Errorf("the view is %+v", view)
	}
}

func TestTheEngineTakesAStep(t *testing.T) {
	step := must(core.Run([]byte(`{"config": {"store": {"kind": "key_value"}}, "input": {"command": {"open_store": {}}, "now": 1798192000000}}`)))
	if !strings.Contains(string(step), `"reads"`) {
		t.Errorf("the step is %s", step)
	}
	if _, err := core.Run(make([]byte, 25<<20)); !errors.Is(err, core.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}
