package holdback

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aevent"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

// How long the agent's own Cancel may take, once the fence is up.
const cancelTimeout = 5 * time.Second

// repeatedSend stops an execution before it has a task, so that the handler answers with the first.
type repeatedSend struct{ *admission }

func (r repeatedSend) Error() string { return "the send repeats that of the task " + r.TaskID }

// guardedExecutor runs an agent under the ledger.
type guardedExecutor struct {
	ledger *Ledger
	agent  a2asrv.AgentExecutor
	card   string
	// running maps each a2a.TaskID that runs here to its *execution.
	running sync.Map
}

// execution is one run of the agent.
type execution struct {
	*guardedExecutor
	request *a2asrv.ExecutorContext
	yield   func(a2a.Event, error) bool
	arrival *host.Arrival
	work    *Work
	hasTask bool
	// failed means that the task ended unpaid with no cancel, so nothing of it should stand.
	failed bool
	// canceled means that the agent's Cancel was run. Read it only once done is closed.
	canceled bool
	done     chan struct{}
}

func (g *guardedExecutor) Execute(ctx context.Context, request *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		e := &execution{
			guardedExecutor: g, request: request, yield: yield,
			hasTask: request.StoredTask != nil, done: make(chan struct{}),
		}
		admitted, err := e.admit(ctx)
		switch {
		case err != nil:
			yield(nil, g.ledger.toA2A(ctx, err))
		case admitted.Decision == "repeat":
			yield(nil, repeatedSend{admitted})
		case admitted.Decision == "reject":
			said := e.say(admitted.Text)
			said.Extensions = []string{ExtensionURI}
			setAnswer(said, admitted.Answer)
			e.end(a2a.TaskStateRejected, said)
		default:
			g.running.Store(request.TaskID, e)
			defer g.running.CompareAndDelete(request.TaskID, e)
			defer close(e.done)
			defer e.undoIfFailed(context.WithoutCancel(ctx))
			e.run(ctx)
		}
	}
}

func (e *execution) admit(ctx context.Context) (*admission, error) {
	if e.arrival, _ = ctx.Value(arrivalKey{}).(*host.Arrival); e.arrival == nil {
		return nil, errors.New("the executor was not called by its ledger's handler, as in cluster mode")
	}
	message := core.Message{Delegator: e.arrival.Delegator, Envelope: e.arrival.Envelope, TaskID: string(e.request.TaskID)}
	admitted, err := e.ledger.admit(ctx, message)
	e.work = e.ledger.work(admitted)
	return admitted, err
}

// emission is one yield of the agent's, or its panic.
type emission struct {
	event    a2a.Event
	err      error
	panicked any
}

// run passes the agent's events on until the fence goes up. The agent has a goroutine of its own,
// so that one that ignores its context cannot hold up a cancel.
func (e *execution) run(parent context.Context) {
	scope, leave := e.work.Scope(parent)
	defer leave()
	ctx, stop := context.WithCancelCause(scope)
	defer stop(nil)
	emissions := make(chan emission)
	go e.produce(ctx, emissions)
	var err error
	for going := true; going; {
		select {
		case <-ctx.Done():
			going = false
		case next, more := <-emissions:
			if next.panicked != nil {
				e.failed = true
				panic(next.panicked) // Here the server's own panic handler sees it.
			}
			if going, err = more, next.err; going && err == nil {
				going, err = e.pass(ctx, next.event)
			}
			going = going && err == nil
		}
	}
	if errors.Is(err, ErrFenced) || errors.Is(context.Cause(ctx), ErrFenced) {
		stop(ErrFenced)
		e.canceled = true
		e.end(a2a.TaskStateCanceled, e.cancelAgent(parent, e.request, e.hasTask, e.emit))
	} else if err != nil {
		e.failed = true
		e.emit(nil, err)
	}
}

// undoIfFailed raises the fence at once, since a caller with no gate would never ask for it.
func (e *execution) undoIfFailed(ctx context.Context) {
	if e.failed {
		_, err := e.work.Cancel(ctx)
		e.ledger.host.Report(ctx, "fence the failed work "+e.work.ID, err)
	}
}

func (e *execution) produce(ctx context.Context, emissions chan<- emission) {
	send := func(next emission) bool {
		select {
		case emissions <- next:
			return ctx.Err() == nil
		case <-ctx.Done():
			return false
		}
	}
	defer close(emissions)
	defer func() {
		if cause := recover(); cause != nil {
			send(emission{panicked: fmt.Sprintf("%v\n%s", cause, debug.Stack())})
		}
	}()
	for event, err := range e.agent.Execute(ctx, e.request) {
		if !send(emission{event: event, err: err}) {
			return
		}
	}
}

// pass hands an event to the server if the ledger allows it, and says whether more may follow.
func (e *execution) pass(ctx context.Context, event a2a.Event) (bool, error) {
	if state := statusOf(event).State; state != a2a.TaskStateUnspecified {
		var allowed host.Publication
		arguments := object{"work": e.work.id, "state": nameOf(state), "asked": e.asked(ctx, state)}
		if err := e.ledger.run(ctx, "publish", arguments, &allowed); err != nil {
			return false, err
		}
		if e.failed = e.failed || allowed.Cancel; allowed.Text != "" {
			e.end(stateOf(allowed.State), e.say(allowed.Text))
			return false, nil
		}
	}
	_, isTask := event.(*a2a.Task)
	e.hasTask = e.hasTask || isTask
	// After a final event the server cancels ctx itself, and until then the agent may tidy up.
	going := e.emit(event, nil)
	if a2aevent.IsFinal(event) {
		e.yield = nil
	}
	return going, nil
}

// emit yields, unless the server has stopped listening.
func (e *execution) emit(event a2a.Event, err error) bool {
	if e.yield != nil && !e.yield(event, err) {
		e.yield = nil
	}
	return e.yield != nil
}

func (e *execution) say(text string) *a2a.Message {
	return a2a.NewMessageForTask(a2a.MessageRoleAgent, e.request, a2a.NewTextPart(text))
}

func (e *execution) end(state a2a.TaskState, message *a2a.Message) {
	update := a2a.NewStatusUpdateEvent(e.request, state, message)
	if e.hasTask {
		e.emit(update, nil)
	} else {
		task := a2a.NewSubmittedTask(e.request, e.request.Message)
		task.Status = update.Status
		e.emit(task, nil)
	}
	e.yield = nil
}

// statusOf gives the status that an event sets. A message in place of a task completes the work.
func statusOf(event a2a.Event) a2a.TaskStatus {
	switch event := event.(type) {
	case *a2a.Task:
		return event.Status
	case *a2a.TaskStatusUpdateEvent:
		return event.Status
	case *a2a.Message:
		return a2a.TaskStatus{State: a2a.TaskStateCompleted}
	}
	return a2a.TaskStatus{}
}

// asked describes the caller who would have to answer, if the state is a question.
func (e *execution) asked(ctx context.Context, state a2a.TaskState) object {
	call, ok := a2asrv.CallContextFrom(ctx)
	if !ok || state != a2a.TaskStateInputRequired && state != a2a.TaskStateAuthRequired {
		return nil
	}
	config, asked := e.ledger.config, object{"arrived_at": e.arrival.ArrivedAt, "card": e.card}
	if config.SkillOf != nil {
		asked["skill"] = host.Optional(config.SkillOf(e.request.Message))
	}
	if config.GrantOf != nil {
		asked["grant"] = config.GrantOf(call).Reveal()
	}
	if header, _ := call.ServiceParams().Get("Authorization"); len(header) > 0 {
		asked["authorization"] = header[0]
	}
	return asked
}

// cancelAgent runs the agent's own Cancel, passes on its last artifacts if there is a task to
// take them, and gives its last words. The agent cannot refuse: the fence is already up.
func (g *guardedExecutor) cancelAgent(ctx context.Context, request *a2asrv.ExecutorContext, hasTask bool, emit func(a2a.Event, error) bool) (said *a2a.Message) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	for event, err := range g.agent.Cancel(ctx, request) {
		if err != nil {
			g.ledger.host.Report(ctx, "cancel the agent of the task "+string(request.TaskID), host.Discreet(err))
			break
		}
		if _, isArtifact := event.(*a2a.TaskArtifactUpdateEvent); isArtifact && hasTask && !emit(event, nil) {
			break
		}
		if status := statusOf(event); status.State == a2a.TaskStateCanceled {
			said = status.Message
		}
	}
	return said
}

type executionKey struct{}

// noteExecution tells Cancel what ran before the fence went up, since that may be gone by then.
func (g *guardedExecutor) noteExecution(ctx context.Context, task a2a.TaskID) context.Context {
	running, _ := g.running.Load(task)
	return context.WithValue(ctx, executionKey{}, running)
}

// cancelsItself waits for a fenced execution, which runs the agent's Cancel unless it ends first.
func (e *execution) cancelsItself() bool {
	select {
	case <-e.done:
		return e.canceled
	case <-time.After(2 * cancelTimeout):
		return true
	}
}

func (g *guardedExecutor) Cancel(ctx context.Context, request *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		var said *a2a.Message
		listening := true
		if running, ok := ctx.Value(executionKey{}).(*execution); !ok || !running.cancelsItself() {
			said = g.cancelAgent(ctx, request, true, func(event a2a.Event, err error) bool {
				listening = yield(event, err)
				return listening
			})
		}
		if listening {
			yield(a2a.NewStatusUpdateEvent(request, a2a.TaskStateCanceled, said), nil)
		}
	}
}

func (g *guardedExecutor) Cleanup(ctx context.Context, request *a2asrv.ExecutorContext, result a2a.SendMessageResult, err error) {
	if cleaner, ok := g.agent.(a2asrv.AgentExecutionCleaner); ok {
		cleaner.Cleanup(ctx, request, result, err)
	}
}
