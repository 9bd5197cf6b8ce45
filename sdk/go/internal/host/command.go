package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// storeTimeout bounds one read or commit, since a connection can go silent without closing.
const storeTimeout = 30 * time.Second

// command is one of the engine's commands, as it runs.
type command struct {
	Request
	host *Host
	// job is set if it has no caller.
	job    *job
	caller context.Context
	// ctx has the caller's values, and ends when the command is dropped.
	ctx    context.Context
	cancel context.CancelFunc

	// committing is held from a commit to its reply, so a caller that leaves knows what was saved.
	committing sync.Mutex
	hasWritten bool
	// The caller has a reply or an error; it has stopped waiting; the command is over.
	replied, left, ended chan struct{}
	reply                json.RawMessage
	err                  error

	// found are the credentials that requests go with, and caught is their callback's error.
	found  *Credentials
	caught error
	stream *stream

	// The host's mutex guards topic and sleepsUntil.
	topic       string
	sleepsUntil time.Time
	signaled    chan struct{}
}

// newCommand needs the mutex.
func (h *Host) newCommand(caller context.Context, request Request) *command {
	c := &command{
		Request: request, host: h, caller: caller, found: request.Credentials,
		replied: make(chan struct{}), left: make(chan struct{}), ended: make(chan struct{}),
		signaled: make(chan struct{}, 1),
	}
	c.ctx, c.cancel = context.WithCancel(context.WithoutCancel(caller))
	h.running[c] = true
	return c
}

// run is the whole loop.
func (c *command) run(next input) {
	defer c.end()
	for {
		taken, err := c.take(next)
		if err != nil {
			c.respond(nil, err)
			return
		}
		if taken.Next == nil {
			return
		}
		next = input{Next: taken.Next}
		if taken.Action != nil {
			next.Answer = c.perform(*taken.Action, taken.Span)
		}
	}
}

// take takes one step. It starts over after a conflict and, if the step asks, while the store fails.
func (c *command) take(in input) (step, error) {
	in.Rows = map[string][]Row{}
	for isFailing := false; c.ctx.Err() == nil; {
		taken, err := c.decide(&in)
		if err != nil {
			return taken, err
		}
		c.watch(taken.Watch)
		saved := false
		if taken.Reads != nil {
			if err = c.fetch(taken.Reads, in.Rows); err == nil {
				continue
			}
		} else if saved, err = c.commit(taken); saved {
			return taken, nil
		}
		clear(in.Rows)
		if err == nil {
			continue
		}
		if taken.RetryStoreAfter == 0 || isClosedStore(err) {
			return taken, err
		}
		if !isFailing {
			c.host.Report(c.ctx, "reach the store", err)
		}
		isFailing = true
		Pause(c.ctx, taken.RetryStoreAfter.duration())
	}
	return step{}, c.ctx.Err()
}

func (c *command) decide(in *input) (taken step, err error) {
	in.Now, in.Host = c.host.Clock().UnixMilli(), c.host.state()
	text, err := Marshal(Object{"config": c.host.engineConfig.Load(), "input": in})
	if err == nil {
		text, err = core.Run(text)
	}
	if errors.Is(err, core.ErrTooLarge) && in.Answer != nil && in.Answer["failed"] == nil {
		in.Answer = withoutContent(in.Answer)
		return c.decide(in)
	}
	if err != nil {
		return taken, err
	}
	return taken, json.Unmarshal(text, &taken)
}

func (c *command) fetch(reads []Read, rows map[string][]Row) error {
	for _, read := range reads {
		found, err := c.read(read)
		if err != nil {
			return err
		}
		rows[read.ID] = append([]Row{}, found...)
	}
	return nil
}

func (c *command) read(read Read) ([]Row, error) {
	if read.Recall != "" {
		return c.host.recall(read.Recall), nil
	}
	ctx, cancel := context.WithTimeout(c.ctx, storeTimeout)
	defer cancel()
	return c.host.Store.Fetch(ctx, read)
}

// commit saves a step's writes and, if they hold, does all that follows but its action.
func (c *command) commit(taken step) (bool, error) {
	c.committing.Lock()
	defer c.committing.Unlock()
	if err := c.ctx.Err(); err != nil {
		return false, err
	}
	if taken.Writes != nil {
		// Nothing but the time limit cuts a commit, or nobody could tell what was saved.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), storeTimeout)
		defer cancel()
		if c.migrates {
			ctx = c.caller // A large store takes long, and a migration that is cut changes nothing.
		}
		if saved, err := c.host.Store.Commit(ctx, *taken.Writes); !saved || err != nil {
			return false, err
		}
		c.hasWritten = true
	}
	c.announce(taken.Notices)
	c.takeNote(taken)
	if taken.Error == nil && taken.Reply != nil {
		c.respond(taken.Reply, nil)
	} else if taken.Error != nil && taken.Error.Code == "callback_failed" && c.caught != nil {
		c.respond(nil, fmt.Errorf("%w: %w", taken.Error, c.caught))
	} else if taken.Error != nil {
		c.respond(nil, taken.Error)
	}
	return true, nil
}

// respond gives the caller the first reply or error. An error that nobody waits for is logged.
func (c *command) respond(reply json.RawMessage, err error) {
	if c.job != nil {
		c.host.Report(c.ctx, "finish the job "+c.job.Key, err)
	} else if isClosed(c.replied) || isClosed(c.left) {
		c.host.Report(c.ctx, "finish a command", err)
	}
	if !isClosed(c.replied) && (err == nil || c.ctx.Err() == nil) {
		c.reply, c.err = reply, err
		close(c.replied)
	}
}

// leave takes note that the caller's context has ended.
func (c *command) leave() {
	c.committing.Lock()
	defer c.committing.Unlock()
	if !c.hasWritten && !isClosed(c.replied) {
		c.cancel()
	}
	close(c.left)
}

func (c *command) end() {
	c.cancel()
	c.closeStream()
	c.host.mutex.Lock()
	defer c.host.mutex.Unlock()
	c.unwatch()
	c.host.endTurn(c.job)
	delete(c.host.running, c)
	close(c.ended)
}
