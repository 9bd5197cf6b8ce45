package holdback

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

const (
	storeRetry = 500 * time.Millisecond
	// How long a wait whose context has ended may take to say where things stand.
	lastLook = 5 * time.Second
)

var errTimedOut = &Error{Code: "timed_out"}

type awaited struct {
	View   View
	Result string
}

// await waits through any outage of the store. It looks once even if ctx has ended.
func (d *Delegation) await(ctx context.Context, goal string) (reply awaited, err error) {
	arguments := func(timeout any) object {
		if goal == "result" {
			return object{"id": d.id, "timeout": timeout, "answered": d.answered.Load()}
		}
		return object{"id": d.id, "timeout": timeout}
	}
	for ctx.Err() == nil {
		if err = d.gate.run(ctx, goal, arguments(nil), &reply); err == nil {
			return reply, nil
		}
		if isRefusal(err) && ctx.Err() == nil {
			reply.View, _ = d.View(ctx) // The refusal is what matters.
			return reply, err
		}
		host.Pause(ctx, storeRetry)
	}
	isRevoked := (goal == "result" || goal == "settled") && d.abandonIfStopped(ctx)
	looking, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLook)
	defer cancel()
	if reply.View, err = d.View(looking); err == nil {
		err = d.gate.run(looking, goal, arguments(0), &reply)
	}
	// The result of work that has just been revoked must not pass for an order that stands.
	if err == nil && !(isRevoked && goal == "result") {
		return reply, nil
	} else if err == nil || errors.Is(err, errTimedOut) {
		return reply, ctx.Err()
	}
	return reply, errors.Join(err, ctx.Err())
}

// abandonIfStopped carries out [Terms.RevokeOnStop], and reports whether it applied.
func (d *Delegation) abandonIfStopped(ctx context.Context) bool {
	if !d.revokeOnStop || !errors.Is(ctx.Err(), context.Canceled) {
		return false
	}
	shielded := context.WithoutCancel(ctx)
	d.gate.host.Report(shielded, "revoke "+d.id, d.gate.run(shielded, "abandon", object{"id": d.id}, nil))
	return true
}

// Settled waits until the obligation has closed. If ctx ends first, it gives the last view and an
// error that is both [ErrCompensationUnconfirmed] and ctx's, and nothing is released.
//
// Like the other waits, it moves the delegation along itself if no worker runs in this process.
func (d *Delegation) Settled(ctx context.Context) (View, error) {
	return d.awaitClose(ctx, "settled")
}

func (d *Delegation) awaitClose(ctx context.Context, goal string) (View, error) {
	reply, err := d.await(ctx, goal)
	if err != nil && !isRefusal(err) {
		err = fmt.Errorf("%w: %w", ErrCompensationUnconfirmed, err)
	}
	return reply.View, err
}

// Denied waits until every surface of the work's [Authority] refuses its token, which may be long
// after the obligation has closed. It fails with [ErrNotAllowed] if the token is not to be revoked.
func (d *Delegation) Denied(ctx context.Context) (View, error) {
	reply, err := d.await(ctx, "denied")
	return reply.View, err
}

// Approved waits until neither the work nor a raise awaits approval. It fails with [ErrNotAllowed]
// after a denial or a lapse.
func (d *Delegation) Approved(ctx context.Context) (View, error) {
	reply, err := d.await(ctx, "approved")
	return reply.View, err
}

// Result is where the work stopped. A canceled or failed task is a result, not an error.
type Result struct {
	View View
	// Task has whatever artifacts were made, partial ones too. Its status holds any question.
	Task *a2a.Task
	// Message is set instead of Task if the supplier answered without one.
	Message *a2a.Message
	// Output is an MCP tool's result, if it gave one. Decode it into an mcp.CallToolResult.
	// Of a [GuardedFunction], it is the order.
	Output core.Detail
	// InputRequests has an MCP task's questions, by key.
	InputRequests core.Detail
}

// document is any JSON value, unread. It is empty for null.
type document string

func (d *document) UnmarshalJSON(text []byte) error {
	if string(text) != "null" {
		*d = document(text)
	}
	return nil
}

// Result waits until the task has ended or asks for input, or the obligation has closed. An ended
// task does not mean that its effects are undone: for that, see [Delegation.Settled].
func (d *Delegation) Result(ctx context.Context) (Result, error) {
	reply, err := d.await(ctx, "result")
	result := Result{View: reply.View}
	if err != nil || reply.Result == "" {
		return result, err
	}
	if reply.View.Protocol == "function" {
		result.Output = core.Detail(reply.Result)
		return result, nil
	}
	if strings.HasPrefix(reply.View.Protocol, "mcp") {
		var call struct {
			Output        document
			InputRequests document `json:"input_requests"`
		}
		err := json.Unmarshal([]byte(reply.Result), &call)
		result.Output, result.InputRequests = core.Detail(call.Output), core.Detail(call.InputRequests)
		return result, err
	}
	var answer a2a.StreamResponse
	if err := json.Unmarshal([]byte(reply.Result), &answer); err != nil {
		return result, fmt.Errorf("the supplier's answer is not A2A: %w", err)
	}
	result.Task, _ = answer.Event.(*a2a.Task)
	result.Message, _ = answer.Event.(*a2a.Message)
	return result, nil
}
