package holdback

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// Advertise gives a copy of the card that declares the extension, with the ledger's keys and id.
func (l *Ledger) Advertise(ctx context.Context, card *a2a.AgentCard) (*a2a.AgentCard, error) {
	text, err := l.extension(ctx)
	if err != nil {
		return nil, err
	}
	var entry a2a.AgentExtension
	if err := json.Unmarshal([]byte(text), &entry); err != nil {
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
	text, err := json.Marshal(card)
	if err != nil {
		return nil, err
	}
	agent, err := core.Prepare(string(text))
	if err != nil {
		return nil, err
	}
	guarded := &guardedExecutor{ledger: l, agent: executor, card: agent.Prepared}
	if len(card.Skills) == 1 {
		guarded.onlySkill = card.Skills[0].ID
	}
	intercepted, ok := a2asrv.NewHandler(guarded, options...).(*a2asrv.InterceptedHandler)
	if !ok {
		return nil, errors.New("holdback: this version of a2a-go is not supported")
	}
	intercepted.Handler = &hook{intercepted.Handler, l, guarded}
	return intercepted, nil
}

// hook takes the requests that the ledger must see whether or not an executor runs here.
type hook struct {
	a2asrv.RequestHandler
	ledger   *Ledger
	executor *guardedExecutor
}

func (h *hook) SendMessage(ctx context.Context, request *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	if answer, err := h.screen(ctx, request); answer != nil || err != nil {
		return answer, err
	}
	result, err := h.RequestHandler.SendMessage(ctx, request)
	if repeat, ok := errors.AsType[repeatedSend](err); ok {
		return h.firstTask(ctx, request, repeat.view)
	}
	return result, err
}

func (h *hook) SendStreamingMessage(ctx context.Context, request *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		if answer, err := h.screen(ctx, request); answer != nil || err != nil {
			yield(answer, err)
			return
		}
		for event, err := range h.RequestHandler.SendStreamingMessage(ctx, request) {
			if repeat, ok := errors.AsType[repeatedSend](err); ok {
				yield(h.firstTask(ctx, request, repeat.view))
				return
			}
			if !yield(event, err) {
				return
			}
		}
	}
}

// screen refuses a message about another's work, and answers one that asks for compensation.
// For any other it gives nothing.
func (h *hook) screen(ctx context.Context, request *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	if request == nil || request.Message == nil {
		return nil, nil // The stock handler refuses it.
	}
	sent := request.Message
	// The stock handler mints a new task's id later, and any will do for the check.
	found, err := h.ledger.locate(ctx, sent, cmp.Or(sent.TaskID, a2a.NewTaskID()))
	if err != nil || !found.compensate {
		return nil, h.ledger.toA2A(ctx, err)
	}
	found.message.TaskID = ""
	step, err := h.ledger.fence(ctx, found.work, found.message)
	if err != nil {
		return nil, h.ledger.toA2A(ctx, err)
	}
	view := h.ledger.awaitReceipt(ctx, found.work, step.View)
	return answerMessage(a2a.TaskInfo{ContextID: sent.ContextID}, view), nil
}

// firstTask answers a repeated send with the task that the first one started.
func (h *hook) firstTask(ctx context.Context, request *a2a.SendMessageRequest, view core.LedgerView) (a2a.SendMessageResult, error) {
	get := &a2a.GetTaskRequest{Tenant: request.Tenant, ID: a2a.TaskID(view.TaskID)}
	// The task is stored only at its executor's first event.
	waiting, cancel := context.WithTimeout(ctx, h.ledger.config.AnswerWithin)
	defer cancel()
	task, err := h.GetTask(ctx, get)
	for errors.Is(err, a2a.ErrTaskNotFound) && view.Phase == "open" && sleep(waiting, 50*time.Millisecond, nil) {
		task, err = h.GetTask(ctx, get)
	}
	if errors.Is(err, a2a.ErrTaskNotFound) {
		task = &a2a.Task{ID: get.ID, ContextID: request.Message.ContextID, Status: a2a.TaskStatus{State: a2a.TaskStateSubmitted}}
		if view.Fenced {
			task.Status.State = a2a.TaskStateCanceled
		} else if view.Phase == "completed" {
			task.Status.State = a2a.TaskStateCompleted
		}
	} else if err != nil {
		return nil, err
	}
	return withAnswer(task, view), nil
}

func (h *hook) CancelTask(ctx context.Context, request *a2a.CancelTaskRequest) (*a2a.Task, error) {
	work, err := h.ledger.ownerOf(ctx, request.ID)
	if errors.Is(err, ErrNotFound) {
		return h.RequestHandler.CancelTask(ctx, request) // The task is older than the ledger.
	}
	if err != nil {
		return nil, h.ledger.toA2A(ctx, err)
	}
	ctx = h.executor.noteExecution(ctx, request.ID)
	step, err := h.ledger.fence(ctx, work, core.Message{Delegator: work.Delegator, TaskID: string(request.ID)})
	if err != nil {
		return nil, h.ledger.toA2A(ctx, err)
	}
	if step.Decision == "too_late" {
		return nil, a2a.ErrTaskNotCancelable
	}
	task, err := h.RequestHandler.CancelTask(ctx, request)
	if err != nil {
		// The stock cancel can lose its race with the fence, which ends the task too.
		task, _ = h.GetTask(ctx, &a2a.GetTaskRequest{Tenant: request.Tenant, ID: request.ID})
		if task == nil || task.Status.State != a2a.TaskStateCanceled {
			return nil, err
		}
	}
	return withAnswer(task, h.ledger.awaitReceipt(ctx, work, step.View)), nil
}

// toA2A gives a caller the refusals that are its own doing, and logs the supplier's own faults.
func (l *Ledger) toA2A(ctx context.Context, err error) error {
	_, fromA2A := errors.AsType[*a2a.Error](err)
	switch {
	case err == nil || fromA2A || errors.Is(err, a2a.ErrTaskNotFound) ||
		errors.Is(err, a2a.ErrUnauthenticated) || errors.Is(err, a2a.ErrUnauthorized):
		return err
	case errors.Is(err, ErrNotAllowed):
		return a2a.NewError(a2a.ErrUnauthorized, err.Error())
	case errors.Is(err, ErrInvalidInput) || errors.Is(err, ErrTooLarge):
		return a2a.NewError(a2a.ErrInvalidParams, err.Error())
	}
	l.report(ctx, "serve a request", "", err)
	return a2a.ErrInternalError
}

// answerMessage carries a fenced ledger's answer: its receipt, or that one is pending.
func answerMessage(about a2a.TaskInfo, view core.LedgerView) *a2a.Message {
	var answer map[string]any
	_ = core.Detail(view.Answer).Decode(&answer) // The component wrote it.
	message := a2a.NewMessageForTask(a2a.MessageRoleAgent, about, a2a.NewTextPart("The work is revoked."))
	message.Extensions = []string{ExtensionURI}
	message.SetMeta(ExtensionURI, answer)
	return message
}

// withAnswer copies the task, since the server may share it, and sets the answer if there is one.
func withAnswer(task *a2a.Task, view core.LedgerView) *a2a.Task {
	if view.Answer == "" {
		return task
	}
	answered, message := *task, answerMessage(task.TaskInfo(), view)
	if said := task.Status.Message; said != nil {
		message.Parts = said.Parts
		message.Metadata = options{}.with(said.Metadata).with(message.Metadata)
	}
	answered.Status.Message = message
	return &answered
}
