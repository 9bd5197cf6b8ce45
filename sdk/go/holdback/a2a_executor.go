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
	"holdback.invalid/holdback.git/sdk/go/internal/book"
)

// How long the agent's own Cancel may take, once the fence is up.
const cancelTimeout = 5 * time.Second

// repeatedSend stops an execution before it has a task, so that the hook answers with the first.
type repeatedSend struct{ view core.LedgerView }

func (r repeatedSend) Error() string { return "the send repeats that of the task " + r.view.TaskID }

// guardedExecutor runs an agent under the ledger.
type guardedExecutor struct {
	ledger *Ledger
	agent  a2asrv.AgentExecutor
	card   core.Prepared
	// onlySkill is the id of the card's skill, if it has just one.
	onlySkill string
	// running maps each a2a.TaskID that runs here to its *execution.
	running sync.Map
}

// execution is one run of the agent.
type execution struct {
	*guardedExecutor
	request *a2asrv.ExecutorContext
	yield   func(a2a.Event, error) bool
	work    book.Work
	hasTask bool
	// failed means that the task ended badly with no cancel.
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
		step, err := e.admit(ctx)
		switch {
		case err != nil:
			yield(nil, g.ledger.toA2A(ctx, err))
		case step.Decision == "repeat":
			yield(nil, repeatedSend{step.View})
		case step.Decision == "reject":
			view := g.ledger.awaitReceipt(ctx, e.work, step.View)
			e.end(a2a.TaskStateRejected, answerMessage(request.TaskInfo(), view))
		default:
			g.running.Store(request.TaskID, e)
			defer g.running.CompareAndDelete(request.TaskID, e)
			defer close(e.done)
			defer e.undoIfFailed(context.WithoutCancel(ctx))
			e.run(ctx)
		}
	}
}

func (e *execution) admit(ctx context.Context) (core.LedgerStep, error) {
	found, err := e.ledger.locate(ctx, e.request.Message, e.request.TaskID)
	if err != nil {
		return core.LedgerStep{}, err
	}
	e.work = found.work
	return e.ledger.apply(ctx, e.work, nil, func(state core.Ledger, home core.Home, now time.Time) (core.LedgerStep, error) {
		return state.Admit(home, found.message, now)
	})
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
	ctx, stop := context.WithCancelCause(context.WithValue(parent, workKey{e.ledger}, e.work))
	defer stop(nil)
	go func() {
		if e.ledger.untilFenced(ctx, e.work) {
			stop(ErrFenced)
		}
	}()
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
		_, err := e.ledger.fence(ctx, e.work, core.Message{Delegator: e.work.Delegator, TaskID: string(e.request.TaskID)})
		e.ledger.report(ctx, "fence a failed task", e.work.ID, err)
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
	switch statusOf(event).State {
	case a2a.TaskStateCompleted:
		if err := e.ledger.complete(ctx, e.work); err != nil {
			return false, err
		}
	case a2a.TaskStateFailed, a2a.TaskStateRejected, a2a.TaskStateCanceled:
		e.failed = true
	case a2a.TaskStateInputRequired, a2a.TaskStateAuthRequired:
		if !e.mayInterrupt(ctx) {
			why := a2a.NewTextPart("The task needs input, and its creator's token could not read or answer the question.")
			e.failed = true
			e.end(a2a.TaskStateFailed, a2a.NewMessageForTask(a2a.MessageRoleAgent, e.request, why))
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

// mayInterrupt is true unless the caller's scopes are known, and fall short.
func (e *execution) mayInterrupt(ctx context.Context) bool {
	caller, ok := a2asrv.CallContextFrom(ctx)
	if !ok {
		return true
	}
	var grant core.Grant
	if e.ledger.config.GrantOf != nil {
		grant = e.ledger.config.GrantOf(caller)
	} else if header, _ := caller.ServiceParams().Get("Authorization"); len(header) > 0 {
		grant = core.Token(header[0])
	} else {
		return true
	}
	skill := e.onlySkill
	if e.ledger.config.SkillOf != nil {
		skill = e.ledger.config.SkillOf(e.request.Message)
	}
	may, err := e.card.MayInterrupt(grant, textOption("skill", skill), e.ledger.now())
	return may || err != nil
}

// cancelAgent runs the agent's own Cancel, passes on its last artifacts if there is a task to
// take them, and gives its last words. The agent cannot refuse: the fence is already up.
func (g *guardedExecutor) cancelAgent(ctx context.Context, request *a2asrv.ExecutorContext, hasTask bool, emit func(a2a.Event, error) bool) (said *a2a.Message) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	for event, err := range g.agent.Cancel(ctx, request) {
		if err != nil {
			g.ledger.report(ctx, "cancel the agent", string(request.TaskID), discreet(err))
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
