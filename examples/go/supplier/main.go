// A supplier whose orders can be taken back. It prints its URL, and then what its ERP does.
//
//	go run ./supplier
package main

import (
	"context"
	"fmt"
	"iter"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"holdback.invalid/holdback.git/sdk/go/holdback"
	"holdback.invalid/holdback.git/sdk/go/sqlstore"
)

// openOrders stands in for an ERP.
var openOrders sync.Map

func main() {
	ctx := context.Background()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	url := "http://" + listener.Addr().String()
	card := &a2a.AgentCard{
		Name:                "Acme Furniture",
		Skills:              []a2a.AgentSkill{{ID: "procure", Name: "Procure"}},
		Capabilities:        a2a.AgentCapabilities{Streaming: true},
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(url, a2a.TransportProtocolJSONRPC)},
	}
	key := must(holdback.GenerateKey(holdback.Ed25519)) // In production, LoadKey or a KMS.

	store := must(sqlstore.Open(ctx, "effects.db"))
	ledger := must(holdback.NewLedger(ctx, store, holdback.LedgerConfig{
		Issuer: "https://supplier.example",
		Signer: key,
	}))

	place := holdback.NewEffect(ledger, holdback.EffectConfig[string, string]{
		Kind:  "purchase_order",
		Lease: 30 * time.Second,
		Apply: func(ctx context.Context, key, item string) (string, error) {
			openOrders.Store(key, item)
			fmt.Println("ordered", item)
			return key, nil
		},
		Undo: func(ctx context.Context, key, item string, _ *string) error {
			openOrders.Delete(key) // This may run for an order that never landed.
			fmt.Println("voided", item)
			return nil
		},
		Verify: func(ctx context.Context, key, _ string) (bool, error) {
			_, open := openOrders.Load(key)
			return !open, nil
		},
	})
	go ledger.Run(ctx)

	card = must(ledger.Advertise(ctx, card))
	handler := must(ledger.NewHandler(agent(place), card, a2asrv.WithCallInterceptors(bearerAuth{})))
	http.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(card))
	http.Handle("/", a2asrv.NewJSONRPCHandler(handler))

	fmt.Println(url)
	log.Fatal(http.Serve(listener, nil))
}

// agent orders what it is asked for, and completes when the goods ship a minute later.
func agent(place *holdback.Effect[string, string]) a2asrv.AgentExecutorFunc {
	return func(ctx context.Context, request *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			if _, err := place.Apply(ctx, request.Message.Parts[0].Text()); err != nil {
				yield(nil, err)
				return
			}
			if !yield(a2a.NewSubmittedTask(request, request.Message), nil) {
				return
			}
			select {
			case <-ctx.Done(): // The work was revoked, and the ledger undoes the order.
			case <-time.After(time.Minute):
				yield(a2a.NewStatusUpdateEvent(request, a2a.TaskStateCompleted, nil), nil)
			}
		}
	}
}

// bearerAuth stands in for real authentication. The user's name is the delegator it speaks for.
type bearerAuth struct {
	a2asrv.PassthroughCallInterceptor
}

func (bearerAuth) Before(ctx context.Context, call *a2asrv.CallContext, _ *a2asrv.Request) (context.Context, any, error) {
	if header, _ := call.ServiceParams().Get("Authorization"); !slices.Contains(header, "Bearer example-token") {
		return ctx, nil, a2a.ErrUnauthenticated
	}
	call.User = a2asrv.NewAuthenticatedUser("https://buyer.example", nil)
	return ctx, nil, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
