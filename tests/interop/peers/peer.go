// The Go peer. README.md describes it.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"holdback.invalid/holdback.git/sdk/go/holdback"
	"holdback.invalid/holdback.git/sdk/go/sqlstore"
)

var config struct {
	Role, Store, Key, ERP, URL string
	FD                         uintptr
	Worker, Streaming          bool
	LeaseMS                    int64 `json:"lease_ms"`
}

func main() {
	ctx := context.Background()
	must(0, json.Unmarshal([]byte(os.Args[1]), &config))
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = 32
	store := must(sqlstore.Open(ctx, config.Store))
	if config.Role == "supplier" {
		supply(ctx, store)
	} else {
		buy(ctx, store)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func say(answer map[string]any) { fmt.Printf("%s\n", must(json.Marshal(answer))) }

func erp(ctx context.Context, path, key, item string) (open bool, err error) {
	body := must(json.Marshal(map[string]string{"key": key, "item": item}))
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, "POST", config.ERP+path, bytes.NewReader(body))))
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&open)
	return open, err
}

func supply(ctx context.Context, store *sqlstore.Store) {
	ledger := must(holdback.NewLedger(ctx, store, holdback.LedgerConfig{
		Issuer: "https://supplier.example", Signer: must(holdback.LoadKey(config.Key)), TrustMessage: true,
	}))
	place := holdback.NewEffect(ledger, holdback.EffectConfig[string, bool]{
		Kind: "purchase_order", Lease: time.Duration(config.LeaseMS) * time.Millisecond,
		Apply: func(ctx context.Context, key, item string) (bool, error) { return erp(ctx, "/place", key, item) },
		Undo: func(ctx context.Context, key, item string, _ *bool) error {
			_, err := erp(ctx, "/void", key, item)
			return err
		},
		Verify: func(ctx context.Context, key, item string) (bool, error) {
			open, err := erp(ctx, "/is-open", key, item)
			return !open, err
		},
	})
	execute := func(ctx context.Context, request *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			text := request.Message.Parts[0].Text()
			if request.StoredTask == nil && !yield(a2a.NewSubmittedTask(request, request.Message), nil) {
				return
			}
			if strings.HasPrefix(text, "ask") {
				yield(a2a.NewStatusUpdateEvent(request, a2a.TaskStateInputRequired, nil), nil)
			} else if _, err := place.Apply(ctx, text); err != nil {
				yield(nil, err)
			} else if strings.HasPrefix(text, "hang") {
				<-ctx.Done()
			} else if yield(a2a.NewArtifactEvent(request, a2a.NewTextPart("ordered")), nil) {
				yield(a2a.NewStatusUpdateEvent(request, a2a.TaskStateCompleted, nil), nil)
			}
		}
	}
	card := must(ledger.Advertise(ctx, &a2a.AgentCard{
		Name:                "Go",
		Capabilities:        a2a.AgentCapabilities{Streaming: config.Streaming},
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(config.URL, a2a.TransportProtocolJSONRPC)},
	}))
	http.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(card))
	http.Handle("/", a2asrv.NewJSONRPCHandler(must(ledger.NewHandler(a2asrv.AgentExecutorFunc(execute), card))))
	go ledger.Run(ctx)
	go http.Serve(must(net.FileListener(os.NewFile(config.FD, "listener"))), nil)
	say(map[string]any{"id": 0})
	must(io.Copy(io.Discard, os.Stdin))
}

type command struct {
	ID                                            int
	Do, Key, URL, Text, Hold, Budget, Name, Limit string
	Deadline                                      int64
}

type buyer struct {
	gate      *holdback.Gate
	suppliers sync.Map
}

func buy(ctx context.Context, store *sqlstore.Store) {
	b := &buyer{gate: must(holdback.NewGate(ctx, store, holdback.GateConfig{
		Delegator: "https://buyer.example",
		Credentials: func(context.Context, holdback.Peer) (holdback.Credentials, error) {
			return holdback.Credentials{}, nil
		},
	}))}
	if config.Worker {
		go b.gate.Run(ctx)
	}
	say(map[string]any{"id": 0})
	for commands := json.NewDecoder(os.Stdin); ; {
		var next command
		if commands.Decode(&next) != nil {
			return
		}
		go func() {
			ok, err := b.obey(ctx, next)
			if refusal, refused := errors.AsType[*holdback.Error](err); refused {
				say(map[string]any{"id": next.ID, "error": refusal.Code, "message": refusal.Message})
			} else if err != nil {
				say(map[string]any{"id": next.ID, "error": "other", "message": err.Error()})
			} else {
				say(map[string]any{"id": next.ID, "ok": ok})
			}
		}()
	}
}

func (b *buyer) obey(ctx context.Context, c command) (any, error) {
	switch c.Do {
	case "set_budget":
		return nil, b.gate.SetBudget(ctx, c.Name, c.Limit)
	case "delegate":
		return b.delegate(ctx, c)
	}
	delegation, err := b.gate.Find(ctx, c.Key)
	if err != nil {
		return nil, err
	}
	switch c.Do {
	case "revoke":
		return nil, delegation.Revoke(ctx, "")
	case "answer":
		return nil, delegation.Answer(ctx, holdback.Text(c.Text))
	case "settled":
		view, err := delegation.Settled(ctx)
		return view.Reason, err
	}
	result, err := delegation.Result(ctx)
	texts := []string{}
	if result.Task != nil {
		for _, artifact := range result.Task.Artifacts {
			texts = append(texts, artifact.Parts[0].Text())
		}
	}
	return texts, err
}

func (b *buyer) delegate(ctx context.Context, c command) (any, error) {
	supplier, connected := b.suppliers.Load(c.URL)
	if !connected {
		var err error
		if supplier, err = b.gate.Connect(ctx, c.URL, holdback.SupplierConfig{}); err != nil {
			return nil, err
		}
		b.suppliers.Store(c.URL, supplier)
	}
	terms := holdback.Terms{Key: c.Key, Hold: c.Hold, Budget: c.Budget}
	if c.Deadline != 0 {
		terms.Deadline = time.UnixMilli(c.Deadline)
	}
	delegation, err := supplier.(*holdback.Supplier).Delegate(ctx, holdback.Text(c.Text), terms)
	if err != nil {
		return nil, err
	}
	return delegation.ID(), nil
}
