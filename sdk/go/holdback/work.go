package holdback

import (
	"context"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// Work is one delegation's work at its supplier, for a control plane that this module does not serve.
type Work struct {
	// Delegator asked for it, and ID is the delegation's.
	Delegator, ID string
	// TaskID is the task that owns the work. For a repeat, that is the earlier one.
	TaskID string
	// Decision is "start", "resume", "repeat" (answer with TaskID, and start nothing) or "reject".
	Decision string

	ledger *Ledger
	id     workID
	fenced bool
}

type workID struct {
	Delegator string `json:"delegator"`
	ID        string `json:"id"`
}

// admission is the engine's account of admitted work.
type admission struct {
	Work           workID
	Decision, Text string
	TaskID         string `json:"task_id"`
	Fenced         bool
	Answer         core.Detail
	IfMissing      struct {
		Wait  int64
		State string
	} `json:"if_missing"`
}

func (l *Ledger) work(admitted *admission) *Work {
	if admitted == nil {
		return nil
	}
	return &Work{
		Delegator: admitted.Work.Delegator, ID: admitted.Work.ID, TaskID: admitted.TaskID, Decision: admitted.Decision,
		ledger: l, id: admitted.Work, fenced: admitted.Fenced,
	}
}

// workKey finds, in a context, the work that it does for one ledger.
type workKey struct{ ledger *Ledger }

func (l *Ledger) workIn(ctx context.Context) (workID, error) {
	work, ok := ctx.Value(workKey{l}).(workID)
	if !ok {
		return work, refuse(ErrNotAllowed, "an effect needs the context of work that its ledger admitted")
	}
	return work, nil
}

// Scope gives the context to apply the work's effects in. It ends with the cause [ErrFenced] when
// the work is taken back, on any replica. Call stop when the work is over.
func (w *Work) Scope(parent context.Context) (ctx context.Context, stop context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.WithValue(parent, workKey{w.ledger}, w.id))
	if w.fenced {
		cancel(ErrFenced)
	}
	go func() {
		// If the watch fails the work may go on, since each effect checks the fence for itself.
		err := w.ledger.run(ctx, "watch_fence", object{"work": w.id}, nil)
		if w.ledger.host.Report(ctx, "watch the fence of "+w.ID, err); err == nil {
			cancel(ErrFenced)
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Complete waits until no effect is in doubt, and records the work as done, or fails with
// [ErrFenced]. Tell the delegator that the task completed only after it has succeeded.
func (w *Work) Complete(ctx context.Context) error {
	return w.ledger.run(ctx, "publish", object{"work": w.id, "state": "completed"}, nil)
}

// Cancel raises the fence, which starts the undo. It gives false if the work has completed, and stands.
func (w *Work) Cancel(ctx context.Context) (bool, error) {
	var reply struct{ Fenced bool }
	err := w.ledger.run(ctx, "cancel", object{"work": w.id}, &reply)
	return reply.Fenced, err
}

// Answer gives the extension's value for a reply: the receipt, or that one is pending. It waits up
// to [LedgerConfig.AnswerWithin] for a quick undo. It is empty if the work is not fenced.
func (w *Work) Answer(ctx context.Context) (core.Detail, error) {
	var reply struct{ Answer core.Detail }
	err := w.ledger.run(ctx, "answer", object{"work": w.id}, &reply)
	return reply.Answer, err
}
