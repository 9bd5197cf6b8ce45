package holdback

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/forbid"
	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

// Advertise gives a copy of the card that declares the extension, with the ledger's keys and id.
func (l *Ledger) Advertise(ctx context.Context, card *a2a.AgentCard) (*a2a.AgentCard, error) {
	text, err := l.Extension(ctx)
	if err != nil {
		return nil, err
	}
	var entry a2a.AgentExtension
	if err := text.Decode(&entry); err != nil {
		return nil, err
	}
	advertised := *card
	others := slices.DeleteFunc(slices.Clone(card.Capabilities.Extensions), func(other a2a.AgentExtension) bool {
		return other.URI == ExtensionURI
	})
	advertised.Capabilities.Extensions = append(others, entry)
	return &advertised, nil
}

// NewHandler is [a2asrv.NewHandler] with the ledger in it. The card is the one from
// [Ledger.Advertise]. Interceptors among the options run first, so they can authenticate.
//
// A repeated send starts no second task. A cancel, on any replica, ends the executor's context
// with the cause [ErrFenced]. Compensation never reaches the executor. A task completes only when
// none of its effects is in doubt.
func (l *Ledger) NewHandler(executor a2asrv.AgentExecutor, card *a2a.AgentCard, options ...a2asrv.RequestHandlerOption) (a2asrv.RequestHandler, error) {
	text, err := jsonText(card)
	if err != nil {
		return nil, err
	}
	if _, err := core.Prepare(text); err != nil {
		return nil, err
	}
	guarded := &guardedExecutor{ledger: l, agent: executor, card: text}
	intercepted, ok := a2asrv.NewHandler(guarded, options...).(*a2asrv.InterceptedHandler)
	if !ok {
		return nil, errors.New("holdback: this version of a2a-go is not supported")
	}
	intercepted.Handler = &guardedHandler{intercepted.Handler, l, guarded}
	return intercepted, nil
}

// Middleware goes round the JSON-RPC handler of a supplier's A2A or MCP server, so that a caller whom
// the ledger does not know gets HTTP 403. That status tells a buyer that nothing ran, and frees its
// hold. Without it those servers answer 200 with an error, which proves nothing.
func Middleware(next http.Handler) http.Handler { return forbid.Handler(next) }

// guardedHandler takes the requests that the ledger must see whether or not an executor runs here.
type guardedHandler struct {
	a2asrv.RequestHandler
	ledger   *Ledger
	executor *guardedExecutor
}

var refusals = map[string]error{
	"forbidden":      a2a.ErrUnauthorized,
	"task_not_found": a2a.ErrTaskNotFound,
	"not_cancelable": a2a.ErrTaskNotCancelable,
	"invalid":        a2a.ErrInvalidParams,
}

// receive asks the ledger what to do with a request. A refusal is an error.
func (h *guardedHandler) receive(ctx context.Context, request object) (inbound host.Inbound, err error) {
	var caller string
	call, ok := a2asrv.CallContextFrom(ctx)
	if ok && h.ledger.config.DelegatorOf != nil {
		caller, err = h.ledger.config.DelegatorOf(ctx, call)
	} else if ok && call.User != nil && call.User.Authenticated {
		caller = call.User.Name
	}
	if err == nil {
		inbound, err = h.ledger.host.Receive(ctx, caller, request)
	} else if errors.Is(err, ErrNotAllowed) {
		err = a2a.NewError(a2a.ErrUnauthorized, err.Error())
	}
	if inbound.Refuse != nil {
		err = a2a.NewError(refusals[inbound.Refuse.Kind], inbound.Refuse.Message)
	}
	if ok && errors.Is(err, a2a.ErrUnauthorized) {
		names, _ := call.ServiceParams().Get(forbid.Header)
		forbid.Mark(names)
	}
	return inbound, h.ledger.toA2A(ctx, err)
}

func (h *guardedHandler) SendMessage(ctx context.Context, request *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	ctx, answer, err := h.screen(ctx, request)
	if answer != nil || err != nil {
		return answer, err
	}
	result, err := h.RequestHandler.SendMessage(ctx, request)
	if repeat, ok := errors.AsType[repeatedSend](err); ok {
		return h.firstTask(ctx, request, repeat)
	}
	return result, err
}

func (h *guardedHandler) SendStreamingMessage(ctx context.Context, request *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		ctx, answer, err := h.screen(ctx, request)
		if answer != nil || err != nil {
			yield(answer, err)
			return
		}
		for event, err := range h.RequestHandler.SendStreamingMessage(ctx, request) {
			if repeat, ok := errors.AsType[repeatedSend](err); ok {
				yield(h.firstTask(ctx, request, repeat))
				return
			}
			if !yield(event, err) {
				return
			}
		}
	}
}

// arrivalKey finds, in an executor's context, the *host.Arrival of its message.
type arrivalKey struct{}

// screen answers or refuses a message that is not work. For work it gives the executor's context.
func (h *guardedHandler) screen(ctx context.Context, request *a2a.SendMessageRequest) (context.Context, a2a.SendMessageResult, error) {
	if request == nil || request.Message == nil {
		return ctx, nil, nil // The stock handler refuses it.
	}
	sent := request.Message
	message := object{
		"task_id": host.Optional(sent.TaskID), "context_id": host.Optional(sent.ContextID),
		"reference_task_ids": append([]a2a.TaskID{}, sent.ReferenceTasks...),
	}
	if envelope, ok := sent.Metadata[ExtensionURI]; ok {
		message["envelope"], _ = jsonText(envelope) // The engine refuses one that comes out empty.
	}
	inbound, err := h.receive(ctx, object{"message": message})
	if err != nil || inbound.Answer == nil {
		return context.WithValue(ctx, arrivalKey{}, inbound.Work), nil, err
	}
	answer := new(a2a.Message)
	return ctx, answer, json.Unmarshal([]byte(inbound.Answer.Message), answer)
}

// firstTask answers a repeated send with the task that the first one started.
func (h *guardedHandler) firstTask(ctx context.Context, request *a2a.SendMessageRequest, repeat repeatedSend) (a2a.SendMessageResult, error) {
	get := &a2a.GetTaskRequest{Tenant: request.Tenant, ID: a2a.TaskID(repeat.TaskID)}
	// The task is stored only at its executor's first event.
	waiting, cancel := context.WithTimeout(ctx, time.Duration(repeat.IfMissing.Wait)*time.Millisecond)
	defer cancel()
	task, err := h.RequestHandler.GetTask(ctx, get)
	for errors.Is(err, a2a.ErrTaskNotFound) && host.Pause(waiting, 50*time.Millisecond) {
		task, err = h.RequestHandler.GetTask(ctx, get)
	}
	if errors.Is(err, a2a.ErrTaskNotFound) {
		task = &a2a.Task{ID: get.ID, ContextID: request.Message.ContextID, Status: a2a.TaskStatus{State: stateOf(repeat.IfMissing.State)}}
	} else if err != nil {
		return nil, err
	}
	return withAnswer(task, repeat.Answer), nil
}

func (h *guardedHandler) GetTask(ctx context.Context, request *a2a.GetTaskRequest) (*a2a.Task, error) {
	task, err := h.RequestHandler.GetTask(ctx, request)
	if err != nil {
		return nil, err
	}
	inbound, err := h.ledger.host.Receive(ctx, "", object{"read": object{"task_id": task.ID, "state": nameOf(task.Status.State)}})
	// The task is worth having without its receipt, which the buyer can ask for by itself.
	if h.ledger.host.Report(ctx, "read the ledger of the task "+string(task.ID), err); inbound.Answer == nil {
		return task, nil
	}
	return withAnswer(task, inbound.Answer.Answer), nil
}

func (h *guardedHandler) CancelTask(ctx context.Context, request *a2a.CancelTaskRequest) (*a2a.Task, error) {
	ctx = h.executor.noteExecution(ctx, request.ID)
	inbound, err := h.receive(ctx, object{"cancel": object{"task_id": request.ID}})
	if err != nil {
		return nil, err
	}
	task, err := h.RequestHandler.CancelTask(ctx, request)
	if inbound.Fenced == nil {
		return task, err
	}
	if err != nil {
		// The stock cancel can lose its race with the fence, which ends the task too.
		task, _ = h.RequestHandler.GetTask(ctx, &a2a.GetTaskRequest{Tenant: request.Tenant, ID: request.ID})
		if task == nil || !task.Status.State.Terminal() {
			return nil, err
		}
	}
	answer, err := (&Work{ledger: h.ledger, id: workID(inbound.Fenced.Work)}).Answer(ctx)
	h.ledger.host.Report(ctx, "read the ledger of the task "+string(task.ID), err)
	return withAnswer(task, answer), nil
}

// toA2A gives a caller the refusals that are its own doing, and logs the supplier's own faults.
func (l *Ledger) toA2A(ctx context.Context, err error) error {
	_, fromA2A := errors.AsType[*a2a.Error](err)
	switch {
	case err == nil || fromA2A || errors.Is(err, a2a.ErrTaskNotFound) ||
		errors.Is(err, a2a.ErrUnauthenticated) || errors.Is(err, a2a.ErrUnauthorized):
		return err
	case errors.Is(err, ErrNotAllowed) || errors.Is(err, ErrInvalidInput) || errors.Is(err, ErrTooLarge):
		// Never a 403 from here on: an earlier send of the same work may have run.
		return a2a.NewError(a2a.ErrInvalidParams, err.Error())
	}
	l.host.Report(ctx, "serve a request", err)
	return a2a.NewError(a2a.ErrInternalError, host.Unavailable)
}

// withAnswer copies the task, since the server may share it, and sets the answer if there is one.
func withAnswer(task *a2a.Task, answer core.Detail) *a2a.Task {
	answered := *task
	answered.Metadata = maps.Clone(task.Metadata)
	setAnswer(&answered, answer)
	return &answered
}

func setAnswer(on a2a.MetadataCarrier, answer core.Detail) {
	var value map[string]any
	if answer.Decode(&value); value != nil {
		on.SetMeta(ExtensionURI, value)
	}
}

const statePrefix = "TASK_STATE_"

// nameOf gives the engine's name for a state, and stateOf is its inverse.
func nameOf(state a2a.TaskState) string {
	return strings.ToLower(strings.TrimPrefix(string(state), statePrefix))
}

func stateOf(name string) a2a.TaskState { return a2a.TaskState(statePrefix + strings.ToUpper(name)) }
