package holdback

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aevent"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// How often a stream checks whether another process has seen its task end.
const streamWatchInterval = 15 * time.Second

// storedRequest writes a message as every SDK stores it: without what the component sets.
func storedRequest(message *a2a.Message) (string, error) {
	if message == nil || len(message.Parts) == 0 || slices.Contains(message.Parts, nil) {
		return "", refuse(ErrInvalidInput, "the message is empty")
	}
	var fields map[string]any
	if err := recode(message, &fields); err != nil {
		return "", refuse(ErrInvalidInput, "the message cannot be written as JSON: %v", err)
	}
	for _, name := range []string{"messageId", "contextId", "taskId"} {
		delete(fields, name)
	}
	fields["role"] = a2a.MessageRoleUser
	text, err := canonical(map[string]any{"message": fields})
	if len(text) > maxMessageBytes {
		return "", refuse(ErrTooLarge, "the message is over 16 MiB")
	}
	return text, err
}

// outgoing is a message to send, with the saved step that handed out its "send" or "answer".
type outgoing struct {
	step    core.Step
	request string
	// credentials, if nil, are looked up.
	credentials *Credentials
	// land, if set, ends the send's flight.
	land func()
}

// sends are the requests and streams that outlive the callers who began them.
type sends struct {
	mutex   sync.Mutex
	running map[chan struct{}]context.CancelFunc
}

func (s *sends) start(ctx context.Context, run func(context.Context)) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.running == nil {
		s.running = map[chan struct{}]context.CancelFunc{}
	}
	s.running[done] = cancel
	go func() {
		run(ctx)
		cancel()
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(s.running, done)
		close(done)
	}()
}

func (s *sends) stop() {
	s.mutex.Lock()
	running := maps.Clone(s.running)
	s.mutex.Unlock()
	for _, cancel := range running {
		cancel()
	}
	for done := range running {
		<-done
	}
}

// send returns once the outcome is saved, or ctx ends. A stream goes on in the background.
func (g *Gate) send(ctx context.Context, out outgoing) error {
	saved := make(chan error, 1)
	g.sends.start(ctx, func(ctx context.Context) {
		view, action := out.step.View, out.step.Actions[0]
		streaming, closeStream := context.WithCancel(ctx)
		defer closeStream()
		sending, span := actionSpan(streaming, view.ID, view.Supplier, action)
		sent := g.transmit(sending, out, action)
		defer sent.close()
		span.End()
		if out.land != nil {
			out.land()
		}
		step, err := g.reply(ctx, view.ID, action, sent.outcome)
		if err == nil && sent.first == nil && action.Kind == "answer" {
			err = fmt.Errorf("the answer may not have arrived: %s", describe(sent.outcome))
		}
		saved <- err
		if task, ok := sent.first.(*a2a.Task); ok && sent.next != nil && err == nil && !step.View.Task.Ended() {
			var watching sync.WaitGroup
			watching.Go(func() { g.untilEnded(streaming, view.ID); closeStream() })
			g.report(streaming, "follow a stream", view.ID, g.follow(ctx, view.ID, task, sent.next))
			closeStream()
			watching.Wait()
		}
	})
	select {
	case err := <-saved:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// transmission is what came of a send.
type transmission struct {
	outcome core.Outcome
	// first is the answer, if it was not an error.
	first a2a.Event
	// next is the rest of a stream.
	next  func() (a2a.Event, error, bool)
	close func()
}

func (g *Gate) transmit(ctx context.Context, out outgoing, action core.Action) transmission {
	ctx, cancel := context.WithCancel(ctx)
	sent := transmission{close: cancel}
	// A stream has a time limit only until its first event.
	limit := time.AfterFunc(requestTimeout, cancel)
	call, request, streams, err := g.prepareSend(ctx, out, action)
	switch {
	case err != nil:
		return transmission{outcome: noAnswer(err), close: func() { limit.Stop(); cancel() }}
	case streams:
		next, stop := iter.Pull2(call.client.SendStreamingMessage(ctx, nil, request))
		sent.next, sent.close = next, func() { cancel(); stop() }
		sent.first, err, _ = next()
	default:
		sent.first, err = call.client.SendMessage(ctx, nil, request)
	}
	if err != nil {
		sent.first = nil
	}
	if !limit.Stop() {
		err = context.DeadlineExceeded
	}
	sent.outcome = call.outcome(err)
	return sent
}

// prepareSend sets the component's fields on the user's message.
func (g *Gate) prepareSend(ctx context.Context, out outgoing, action core.Action) (_ *call, _ *a2a.SendMessageRequest, streams bool, err error) {
	var request a2a.SendMessageRequest
	var detail struct {
		Message a2a.Message
		Headers map[string]string
	}
	decoder := json.NewDecoder(strings.NewReader(out.request))
	decoder.UseNumber()
	if errors.Join(decoder.Decode(&request), action.Detail.Decode(&detail)) != nil || request.Message == nil {
		return nil, nil, false, silence("the stored request is damaged")
	}
	message, set := request.Message, detail.Message
	message.ID = cmp.Or(set.ID, a2a.NewMessageID())
	message.TaskID, message.ContextID = set.TaskID, set.ContextID
	message.Extensions = slices.Compact(slices.Sorted(slices.Values(append(message.Extensions, set.Extensions...))))
	for name, value := range set.Metadata {
		message.SetMeta(name, value)
	}
	to := routeOf(out.step.View)
	request.Tenant = to.Tenant
	request.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
	if supplier := g.keyring.connected(to.Peer); supplier != nil && action.Kind == "send" {
		streams = supplier.updates == Stream
		if supplier.updates == Push {
			request.Config.PushConfig = &a2a.PushConfig{URL: g.webhook.URL, Token: g.webhook.token(out.step.View.ID)}
		}
	}
	if out.credentials == nil {
		found, err := g.credentialsFor(ctx, to)
		if err != nil {
			return nil, nil, false, err
		}
		out.credentials = &found
	}
	header, err := out.credentials.header(ctx, out.credentials.Token)
	if err != nil {
		return nil, nil, false, err
	}
	for name, value := range detail.Headers {
		header.Set(name, value)
	}
	call, err := g.newCall(to, header)
	return call, &request, streams, err
}

// follow gathers a stream's artifacts, and observes the whole task at each change of status, so
// that the result is saved with the close. If the stream breaks, polling takes over.
func (g *Gate) follow(ctx context.Context, id string, task *a2a.Task, next func() (a2a.Event, error, bool)) error {
	for {
		event, broken, more := next()
		if broken != nil || !more {
			return nil
		}
		before := task.Status.State
		if task, broken = a2aevent.ApplyShallowUpdate(task, event); broken != nil {
			return nil
		}
		if task.Status.State == before && !a2aevent.IsFinal(event) {
			continue
		}
		body, err := json.Marshal(a2a.StreamResponse{Event: task})
		if err != nil {
			return err
		}
		if err := g.observe(ctx, id, string(body)); err != nil {
			return err
		}
	}
}

func (g *Gate) observe(ctx context.Context, id, body string) error {
	_, err := g.apply(ctx, id, func(state core.Gate, now time.Time) (core.Step, error) {
		return state.Observe(body, now)
	})
	return err
}

func (g *Gate) untilEnded(ctx context.Context, id string) {
	_, _, _ = (&Delegation{g, id}).await(ctx, streamWatchInterval, func(view View) bool {
		return view.Task.Ended() || view.Obligation == core.ObligationClosed
	})
}
