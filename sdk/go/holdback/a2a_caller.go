package holdback

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/book"
)

// located is a message, and the ledger that it belongs to.
type located struct {
	work       book.Work
	message    core.Message
	compensate bool
}

func (l *Ledger) locate(ctx context.Context, sent *a2a.Message, task a2a.TaskID) (located, error) {
	message := core.Message{TaskID: string(task)}
	if sent.TaskID != "" {
		work, err := l.ownerOf(ctx, task)
		if errors.Is(err, ErrNotFound) {
			err = a2a.ErrTaskNotFound // Its ledger was purged or lost, and with it any fence.
		}
		message.Delegator = work.Delegator
		return located{work: work, message: message}, err
	}
	var claimed struct{ Delegator string }
	if envelope, ok := sent.Metadata[ExtensionURI]; ok {
		text, err := json.Marshal(envelope)
		if err != nil {
			return located{}, err
		}
		message.Envelope = string(text)
		_ = json.Unmarshal(text, &claimed) // The component says what is wrong with an envelope.
	}
	var err error
	if message.Delegator, err = l.speaksFor(ctx, cmp.Or(claimed.Delegator, "anonymous")); err != nil {
		return located{}, err
	}
	address, err := core.Locate(message)
	return located{book.Work{Delegator: message.Delegator, ID: address.ID}, message, address.Compensate}, err
}

// ownerOf finds a task's ledger. To anyone but its delegator, the task does not exist.
func (l *Ledger) ownerOf(ctx context.Context, task a2a.TaskID) (book.Work, error) {
	work, missing := l.book.FindLedgerByTask(ctx, string(task))
	caller, err := l.speaksFor(ctx, work.Delegator)
	if err == nil && missing == nil && caller != work.Delegator {
		err = a2a.ErrTaskNotFound
	}
	return work, cmp.Or(err, missing)
}

// speaksFor gives the delegator that the caller speaks for.
func (l *Ledger) speaksFor(ctx context.Context, claimed string) (delegator string, err error) {
	if caller, ok := a2asrv.CallContextFrom(ctx); ok && l.config.DelegatorOf != nil {
		if delegator, err = l.config.DelegatorOf(ctx, caller); err != nil {
			return "", err
		}
	} else if ok && caller.User != nil && caller.User.Authenticated {
		delegator = caller.User.Name
	}
	if delegator == "" && !l.config.TrustMessage {
		return "", a2a.NewError(a2a.ErrUnauthenticated, "this agent must know which delegator its caller speaks for")
	}
	return cmp.Or(delegator, claimed), nil
}
