package holdback_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/holdback"
)

var (
	onCompletion = holdback.Terms{Hold: "1250.00 USD"}
	onAcceptance = holdback.Terms{Hold: "1250.00 USD", Settle: "manual", FeeCap: "25.00 USD"}
)

type entry struct {
	ID        string `json:"id"`
	Item      string `json:"item"`
	Reference string `json:"reference"`
}

// books are those of a supplier that has never heard of Holdback.
type books struct {
	sync.Mutex
	entries []entry
	// fenced has references, and canceled the key that canceled each id.
	fenced, canceled sync.Map
}

func (b *books) place(item, reference string) (entry, error) {
	b.Lock()
	defer b.Unlock()
	if _, blocked := b.fenced.Load(reference); blocked {
		return entry{}, errors.New("the reference is blocked")
	}
	placed := entry{fmt.Sprint("po-", len(b.entries)+1), item, reference}
	b.entries = append(b.entries, placed)
	return placed, nil
}

func (b *books) where(matches func(entry) bool) (found []entry) {
	b.Lock()
	defer b.Unlock()
	for _, each := range b.entries {
		if matches(each) {
			found = append(found, each)
		}
	}
	return found
}

func (b *books) isCanceled(order entry) bool {
	_, canceled := b.canceled.Load(order.ID)
	return canceled
}

func (b *books) standing() string {
	var items []string
	for _, each := range b.where(func(order entry) bool { return !b.isCanceled(order) }) {
		items = append(items, each.Item)
	}
	return strings.Join(items, " ")
}

func (b *books) steps() holdback.RecipeConfig[purchase, entry] {
	return holdback.RecipeConfig[purchase, entry]{
		Name: "order",
		Find: func(_ context.Context, step holdback.StepContext, _ purchase) ([]entry, error) {
			return b.where(func(order entry) bool { return order.Reference == step.Key }), nil
		},
		Fence: func(_ context.Context, step holdback.StepContext, _ purchase) error {
			b.fenced.Store(step.Key, true)
			return nil
		},
		Undo: func(_ context.Context, step holdback.StepContext, order entry) error {
			b.canceled.Store(order.ID, step.Key)
			return nil
		},
		Verify: func(_ context.Context, _ holdback.StepContext, order entry) (bool, error) {
			return b.isCanceled(order), nil
		},
	}
}

// function orders any item but "thrones". It panics once it has ordered "lost", and "slow" never lands.
func (b *books) function() holdback.RecipeConfig[purchase, entry] {
	config := b.steps()
	config.Supplier = "https://shop.example"
	config.Call = func(ctx context.Context, step holdback.StepContext, wanted purchase) (entry, error) {
		switch wanted.Item {
		case "thrones":
			return entry{}, fmt.Errorf("out of stock: %w", holdback.ErrNotApplied)
		case "slow":
			<-ctx.Done()
			return entry{}, ctx.Err()
		case "lost":
			defer panic(token)
		}
		return b.place(wanted.Item, step.Key)
	}
	return config
}

func closes(t *testing.T, delegation *holdback.Delegation, reason, basis string, spent int64) {
	t.Helper()
	view := settled(t, delegation, reason)
	equal(t, view.Basis(), basis)
	equal(t, view.Spent, spent)
}

func entryOf(ctx context.Context, delegation *holdback.Delegation) (order entry) {
	must(0, must(delegation.Result(ctx)).Output.Decode(&order))
	return order
}

func TestAFunctionIsPaidForAtItsPriceOrRefused(t *testing.T) {
	ctx, books := begin(t), new(books)
	config := books.function()
	config.Price = func(context.Context, holdback.StepContext, entry) (string, error) { return "900.00 USD", nil }
	config.Refused = func(_ context.Context, _ holdback.StepContext, answer json.RawMessage) (bool, error) {
		return bytes.Contains(answer, []byte("nothing")), nil
	}
	config.Done = func(_ context.Context, _ holdback.StepContext, order entry) (bool, error) {
		return order.Item != "nothing", nil
	}
	place := holdback.NewGuardedFunction(runningGate(t), config)

	terms := holdback.Terms{Hold: "1250.00 USD", Key: "req-812"}
	chairs := must(place.Call(ctx, purchase{"chairs"}, terms))
	closes(t, chairs, "completed", "observed", 90000)
	equal(t, entryOf(ctx, chairs), books.entries[0])
	equal(t, must(place.Call(ctx, purchase{"chairs"}, terms)).ID(), chairs.ID())
	equal(t, books.standing(), "chairs")

	for _, item := range []string{"thrones", "nothing"} {
		closes(t, must(place.Call(ctx, purchase{item}, onCompletion)), "never_started", "observed", 0)
	}
}

func TestACallThatPanicsIsLookedFor(t *testing.T) {
	ctx, books, log := begin(t), new(books), new(journal)
	place := holdback.NewGuardedFunction(newGate(t, sqliteFile(t), holdback.GateConfig{Logger: log.logger()}), books.function())
	must(place.Call(ctx, purchase{"chairs"}, onCompletion))
	lost := must(place.Call(ctx, purchase{"lost"}, onCompletion))
	closes(t, lost, "completed", "observed", 125000)
	equal(t, entryOf(ctx, lost).Item, "lost")
	contains(t, log.String(), "order's call")
	equal(t, strings.Contains(log.String(), token), false)
}

func TestACallEndsAtItsTimeLimitAndALeaseFreesTheHold(t *testing.T) {
	ctx, config := begin(t), new(books).function()
	config.Fence, config.Lease = nil, 100*time.Millisecond
	place := holdback.NewGuardedFunction(runningGate(t), config)
	must(place.Call(ctx, purchase{"chairs"}, onCompletion))
	slow := must(place.Call(ctx, purchase{"slow"}, holdback.Terms{Hold: "1250.00 USD", SendWithin: 5 * time.Second}))
	view := must(slow.Settled(ctx))
	equal(t, view.Basis(), "assumed")
	equal(t, view.Released, 125000)
}

func TestAReadBackMayLeaveAFee(t *testing.T) {
	ctx, books := begin(t), new(books)
	byStep, byError, none := books.function(), books.function(), books.function()
	byStep.Fee = func(context.Context, holdback.StepContext, entry) (string, error) { return "25.00 USD", nil }
	none.Fee = func(context.Context, holdback.StepContext, entry) (string, error) { return "", nil }
	byError.Verify = func(_ context.Context, _ holdback.StepContext, order entry) (bool, error) {
		if books.isCanceled(order) {
			return true, holdback.Fee("10.00 USD")
		}
		return false, nil
	}
	for fee, config := range map[int64]holdback.RecipeConfig[purchase, entry]{2500: byStep, 1000: byError, 0: none} {
		chairs := must(holdback.NewGuardedFunction(runningGate(t), config).Call(ctx, purchase{"chairs"}, onAcceptance))
		ok(t, chairs.Revoke(ctx, ""))
		closes(t, chairs, "compensated", "observed", fee)
	}
	equal(t, books.standing(), "")
}

func TestANameHasOneRecipe(t *testing.T) {
	ctx, recipe := begin(t), holdback.NewRecipe(new(books).steps())
	gate := newGate(t, sqliteFile(t), holdback.GateConfig{Recipes: []*holdback.Recipe{recipe}})
	url := serveStockTool(t, new(books))
	must(gate.ConnectMCP(ctx, url, holdback.MCPConfig{Recipe: recipe}))
	_, err := gate.ConnectMCP(ctx, url, holdback.MCPConfig{Recipe: holdback.NewRecipe(new(books).steps())})
	is(t, err, holdback.ErrInvalidInput)
	defer func() { contains(t, fmt.Sprint(recover()), "already has") }()
	holdback.NewGuardedFunction(gate, new(books).function())
}

// lossy loses the answer to a request for the item "lost", once the supplier has acted on it.
func lossy(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte(`"lost"`)) {
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	}
}

// stockAgent is an A2A executor with no ledger.
type stockAgent struct {
	shop
	books *books
}

func (a *stockAgent) Execute(_ context.Context, request *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		placed, err := a.books.place(request.Message.Parts[0].Text(), request.Message.Metadata["holdback/key"].(string))
		_ = yield(a2a.NewSubmittedTask(request, request.Message), err) &&
			yield(a2a.NewArtifactEvent(request, a2a.NewTextPart(string(must(json.Marshal(placed))))), nil) &&
			yield(a2a.NewStatusUpdateEvent(request, a2a.TaskStateCompleted, nil), nil)
	}
}

func TestAStockAgentsLostOrderIsUndone(t *testing.T) {
	ctx, books, heard := begin(t), new(books), make(chan holdback.StepContext, 100)
	agent := &stockAgent{books: books}
	agent.Server = serve(t, lossy(a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(agent))))
	config := books.steps()
	config.Done = func(_ context.Context, step holdback.StepContext, _ entry) (bool, error) {
		heard <- step
		return true, nil
	}
	acme := must(runningGate(t).Connect(ctx, agent.URL, holdback.SupplierConfig{
		Card: string(must(json.Marshal(agent.card()))), Recipe: holdback.NewRecipe(config),
	}))

	view, step := settled(t, order(ctx, acme, "chairs"), "completed"), <-heard
	equal(t, step.TaskID, view.TaskID)
	contains(t, string(step.Request), `"chairs"`)
	contains(t, string(step.Result), "TASK_STATE_COMPLETED")

	lost := must(acme.Delegate(ctx, holdback.Text("lost"), onAcceptance))
	until(t, "the order lands", func() bool { return books.standing() == "chairs lost" })
	ok(t, lost.Revoke(ctx, ""))
	closes(t, lost, "compensated", "observed", 0)
	equal(t, books.standing(), "chairs")
}

func serveStockTool(t *testing.T, books *books) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "Shop"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "buy"}, func(_ context.Context, _ *mcp.CallToolRequest, wanted map[string]string) (*mcp.CallToolResult, entry, error) {
		placed, err := books.place(wanted["item"], wanted["reference"])
		return nil, placed, err
	})
	options := &mcp.StreamableHTTPOptions{Stateless: true}
	return serve(t, lossy(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options))).URL
}

func TestAStockToolsLostOrderIsFoundAfterARestart(t *testing.T) {
	ctx, books, location := begin(t), new(books), sqliteFile(t)
	url, first := serveStockTool(t, books), newGate(t, location, holdback.GateConfig{})
	blind := holdback.NewRecipe(holdback.RecipeConfig[any, any]{Name: "order", Key: "reference"})
	acme := must(first.ConnectMCP(ctx, url, holdback.MCPConfig{Recipe: blind}))
	settled(t, must(acme.Call(ctx, "buy", purchase{"chairs"}, onCompletion)), "completed")
	lost := must(acme.Call(ctx, "buy", purchase{"lost"}, onCompletion))
	crash(first)
	equal(t, must(lost.View(ctx)).Held, 125000)

	mended := books.steps()
	mended.Key = "reference"
	second := newGate(t, location, holdback.GateConfig{Recipes: []*holdback.Recipe{holdback.NewRecipe(mended)}})
	ok(t, second.ResumeMCP(ctx, url, holdback.Credentials{}))
	closes(t, must(second.Get(ctx, lost.ID())), "completed", "observed", 125000)
	equal(t, books.standing(), "chairs lost")
}

func TestStoppingRevokesACallInFlight(t *testing.T) {
	ctx, books, gate, answer := begin(t), new(books), runningGate(t), make(chan struct{})
	caller, stop := context.WithCancel(ctx)
	config := books.function()
	config.Fence = nil
	config.Call = func(ctx context.Context, step holdback.StepContext, wanted purchase) (entry, error) {
		stop()
		<-answer
		return must(books.place(wanted.Item, step.Key)), ctx.Err()
	}
	terms := holdback.Terms{Hold: "1250.00 USD", Key: "req-812", RevokeOnStop: true}
	_, err := holdback.NewGuardedFunction(gate, config).Call(caller, purchase{"chairs"}, terms)
	close(answer)
	is(t, err, context.Canceled)
	closes(t, must(gate.Find(ctx, "req-812")), "compensated", "observed", 0)
	equal(t, books.standing(), "")
}

func TestStoppingAWaitRevokesAndADeadlineDoesNot(t *testing.T) {
	ctx, shop := begin(t), (&shop{}).open(t)
	acme := connect(ctx, runningGate(t), shop)
	stopped, stop := context.WithCancel(ctx)
	stop()
	expired, release := context.WithTimeout(ctx, 0)
	defer release()

	kept := order(ctx, acme, "hang")
	tied := must(acme.Delegate(ctx, holdback.Text("hang"), holdback.Terms{Hold: "1250.00 USD", RevokeOnStop: true}))
	shop.untilPlaced(t, 2)
	for delegation, ended := range map[*holdback.Delegation]context.Context{kept: stopped, tied: expired} {
		view, err := delegation.Settled(ended)
		is(t, err, ended.Err())
		equal(t, view.Obligation, core.ObligationOpen)
	}
	_, err := tied.Result(stopped)
	is(t, err, context.Canceled)
	closes(t, tied, "compensated", "signed", 0)
	equal(t, shop.erp.tally(), tally{placed: 2, open: 1})
}
