package holdback_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/push"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"

	"holdback.invalid/holdback.git/sdk/go/holdback"
)

// erp is the downstream system. It does not block a voided key, so only the ledger can keep a late
// order from standing.
type erp struct {
	sync.Mutex
	orders map[string]bool
	placed int
}

func (e *erp) set(key string, open bool) {
	e.Lock()
	defer e.Unlock()
	if e.orders == nil {
		e.orders = map[string]bool{}
	}
	if e.orders[key] = open; open {
		e.placed++
	}
}

type tally struct{ placed, open int }

func (e *erp) tally() tally {
	e.Lock()
	defer e.Unlock()
	count := tally{placed: e.placed}
	for _, open := range e.orders {
		if open {
			count.open++
		}
	}
	return count
}

// shop is a supplier on a real a2a-go server. Set its fields, then open it.
type shop struct {
	location    string
	config      holdback.LedgerConfig
	erp         *erp
	tasks       taskstore.Store
	binding     a2a.TransportProtocol
	version     a2a.ProtocolVersion
	can         a2a.AgentCapabilities
	scopes      []string
	plain       bool
	lease       time.Duration
	beforeApply func() error
	afterUndo   func() error
	// instead is done in place of an order.
	instead func(context.Context) error
	// intercept may answer a request itself, or let it through by calling next.
	intercept func(w http.ResponseWriter, r *http.Request, next http.Handler)

	*httptest.Server
	ledger                       *holdback.Ledger
	place                        *holdback.Effect[string, string]
	executions, cancels, serving atomic.Int32
	causes                       chan error
	down                         atomic.Bool
	replacedBy                   atomic.Pointer[shop]
	stopWorker                   func()
}

func (s *shop) open(t *testing.T) *shop {
	s.erp, s.causes = cmp.Or(s.erp, &erp{}), make(chan error, 100)
	s.config.Issuer = cmp.Or(s.config.Issuer, issuer)
	s.config.Logger = cmp.Or(s.config.Logger, slog.New(slog.DiscardHandler))
	if s.config.Signer == nil {
		s.config.Signer = must(holdback.GenerateKey(holdback.Ed25519))
	}
	ledger := must(holdback.NewLedger(t.Context(), openStore(t, cmp.Or(s.location, sqliteFile(t))), s.config))
	s.ledger = ledger
	s.declare(ledger)
	s.stopWorker = running(t, ledger.Run)

	mux := http.NewServeMux()
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.serving.Add(1)
		defer s.serving.Add(-1)
		switch {
		case s.down.Load():
			panic(http.ErrAbortHandler)
		case s.replacedBy.Load() != nil:
			s.replacedBy.Load().Config.Handler.ServeHTTP(w, r)
		case s.intercept != nil && !strings.HasSuffix(r.URL.Path, ".json"):
			s.intercept(w, r, mux)
		default:
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() { s.CloseClientConnections(); s.Close() })

	card := s.card()
	options := []a2asrv.RequestHandlerOption{
		a2asrv.WithCallInterceptors(bearerAuth{}),
		a2asrv.WithLogger(slog.New(slog.DiscardHandler)),
		a2asrv.WithPushNotifications(push.NewInMemoryStore(), push.NewHTTPPushSender(&push.HTTPSenderConfig{AllowPrivateNetworks: true})),
	}
	if s.tasks != nil {
		options = append(options, a2asrv.WithTaskStore(s.tasks))
	}
	handler := a2asrv.NewHandler(s, options...)
	if !s.plain {
		card = must(ledger.Advertise(t.Context(), card))
		handler = must(ledger.NewHandler(s, card, options...))
	}
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(card))
	mux.Handle("/", holdback.Middleware(map[string]func(a2asrv.RequestHandler, ...a2asrv.TransportOption) http.Handler{
		"JSONRPC 1.0": a2asrv.NewJSONRPCHandler, "HTTP+JSON 1.0": a2asrv.NewRESTHandler,
		"JSONRPC 0.3": a2av0.NewJSONRPCHandler, "HTTP+JSON 0.3": a2av0.NewRESTHandler,
	}[fmt.Sprint(s.binding, " ", s.version)](handler)))
	return s
}

func (s *shop) card() *a2a.AgentCard {
	s.binding, s.version = cmp.Or(s.binding, a2a.TransportProtocolJSONRPC), cmp.Or(s.version, a2a.Version)
	card := &a2a.AgentCard{
		Name: "Shop", Capabilities: s.can, Skills: []a2a.AgentSkill{{ID: "procure"}},
		SupportedInterfaces: []*a2a.AgentInterface{{URL: s.URL, ProtocolBinding: s.binding, ProtocolVersion: s.version}},
	}
	if s.scopes != nil {
		card.SecurityRequirements = a2a.SecurityRequirementsOptions{{"oauth": s.scopes}}
	}
	return card
}

func (s *shop) declare(ledger *holdback.Ledger) {
	s.place = holdback.NewEffect(ledger, holdback.EffectConfig[string, string]{
		Kind: "purchase_order", Lease: cmp.Or(s.lease, 10*time.Minute),
		Apply: func(_ context.Context, key, item string) (string, error) {
			if s.beforeApply != nil {
				if err := s.beforeApply(); err != nil {
					return "", err
				}
			}
			s.erp.set(key, true)
			return "ordered " + item, nil
		},
		Undo: func(_ context.Context, key, _ string, _ *string) error {
			s.erp.set(key, false)
			if s.afterUndo != nil {
				return s.afterUndo()
			}
			return nil
		},
		Verify: func(_ context.Context, key, _ string) (bool, error) {
			s.erp.Lock()
			defer s.erp.Unlock()
			return !s.erp.orders[key], nil
		},
	})
}

// Execute places an order, and then does as the message says: "hang", "ask", "twice", "fail",
// "panic", "carry on" (after a failed order), or else completes. "chat" is answered by a message.
func (s *shop) Execute(ctx context.Context, request *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		s.executions.Add(1)
		text := request.Message.Parts[0].Text()
		say := func(state a2a.TaskState, words string) {
			yield(a2a.NewStatusUpdateEvent(request, state, a2a.NewMessageForTask(a2a.MessageRoleAgent, request, a2a.NewTextPart(words))), nil)
		}
		if text == "chat" {
			yield(a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("hello")), nil)
			return
		}
		if request.StoredTask == nil && !yield(a2a.NewSubmittedTask(request, request.Message), nil) {
			return
		}
		if text == "ask" {
			say(a2a.TaskStateInputRequired, "which colour?")
			return
		}
		if !yield(a2a.NewStatusUpdateEvent(request, a2a.TaskStateWorking, nil), nil) {
			return
		}
		result, err := "ordered "+text, error(nil)
		if s.plain {
			s.erp.set(string(request.TaskID), true)
		} else if s.instead != nil {
			err = s.instead(ctx)
		} else if result, err = s.place.Apply(ctx, text); text == "twice" {
			result, err = s.place.Apply(ctx, text)
		}
		if err != nil && text != "carry on" {
			yield(nil, err)
			return
		}
		listening := yield(a2a.NewArtifactEvent(request, a2a.NewTextPart(result)), nil)
		if text == "hang" || !listening {
			<-ctx.Done()
			s.causes <- context.Cause(ctx)
			return
		}
		if text == "fail" {
			say(a2a.TaskStateFailed, "out of stock")
			return
		} else if text == "panic" {
			panic("out of stock")
		}
		say(a2a.TaskStateCompleted, "done")
	}
}

func (s *shop) Cancel(_ context.Context, request *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		s.cancels.Add(1)
		yield(a2a.NewStatusUpdateEvent(request, a2a.TaskStateCanceled, nil), nil)
	}
}

func (s *shop) untilPlaced(t *testing.T, count int) {
	t.Helper()
	until(t, "the order is placed", func() bool { return s.erp.tally().placed >= count })
}

// untilArtifact waits until a task has its artifact, which follows its order.
func (s *shop) untilArtifact(t *testing.T, delegation *holdback.Delegation) {
	t.Helper()
	id := must(delegation.View(t.Context())).TaskID
	until(t, "the task has an artifact", func() bool {
		return strings.Contains(string(s.rpc(token, "GetTask", map[string]any{"id": id}).Result), "artifactId")
	})
}

type rpcAnswer struct {
	Result json.RawMessage
	Error  struct{ Code int }
	status int
}

// rpc speaks to the shop as a client with no gate would.
func (s *shop) rpc(bearer, method string, params any) (answer rpcAnswer) {
	body := must(json.Marshal(map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
	request := must(http.NewRequest(http.MethodPost, s.URL, strings.NewReader(string(body))))
	request.Header.Set("A2A-Version", "1.0")
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	response := must(s.Client().Do(request))
	defer response.Body.Close()
	must(0, json.NewDecoder(response.Body).Decode(&answer))
	answer.status = response.StatusCode
	return answer
}

// bearerAuth knows the buyer's tokens. Any other token is a user of that name.
type bearerAuth struct {
	a2asrv.PassthroughCallInterceptor
}

func (bearerAuth) Before(ctx context.Context, call *a2asrv.CallContext, _ *a2asrv.Request) (context.Context, any, error) {
	if header, _ := call.ServiceParams().Get("Authorization"); len(header) > 0 {
		name := strings.TrimPrefix(header[0], "Bearer ")
		if strings.HasPrefix(name, token) {
			name = buyer
		}
		call.User = a2asrv.NewAuthenticatedUser(name, nil)
	}
	return ctx, nil, nil
}
