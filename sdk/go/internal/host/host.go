// Package host runs the engine's commands: it fetches what a step reads, commits what it writes,
// and performs its action. It decides nothing.
package host

import (
	"cmp"
	"context"
	"crypto"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// Of gives the host of a *holdback.Ledger to this module's other packages.
var Of func(ledger any) *Host

// Store is a database, as the engine speaks to it.
type Store interface {
	// Config is the engine's configuration of this kind of store.
	Config() Object
	Fetch(context.Context, Read) ([]Row, error)
	// Commit gives false on a conflict, which changes nothing.
	Commit(context.Context, Writes) (bool, error)
}

// Config is what a host performs its I/O with. Only Store is required.
type Config struct {
	Store      Store
	Clock      func() time.Time
	Logger     *slog.Logger
	OnRecord   func(core.AuditRecord)
	HTTPClient *http.Client
	// Credentials is the user's callback.
	Credentials   func(context.Context, Peer) (*Credentials, error)
	WebhookSecret []byte
	Signer        crypto.Signer
	// Reverse undoes an effect, or reads it back.
	Reverse HandlerFunc
	// RunStep runs one step of a recipe. It gives what a [HandlerFunc] does.
	RunStep func(context.Context, RecipeCall) (Object, error)
}

// Host is one gate's or ledger's running commands, and what they keep in memory.
type Host struct {
	Config
	// Gate runs the children of a ledger's chain.
	Gate         atomic.Pointer[Host]
	engineConfig atomic.Pointer[Object]

	// mutex guards all that follows.
	mutex sync.Mutex
	// background gives jobs the values of the worker's context.
	background  context.Context
	workers     int
	streams     int
	running     map[*command]bool
	watchers    map[string]map[*command]bool
	jobKeys     map[string]bool
	groups      map[string]*group
	remembered  map[string]string
	connections map[address]*Credentials
	senders     senders
}

// Open makes the host of a side, "gate" or "ledger", and creates or migrates its store's schema.
func Open(ctx context.Context, config Config, side string, settings Object) (*Host, error) {
	if config.Clock == nil {
		config.Clock = time.Now
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.HTTPClient = withoutRedirects(config.HTTPClient)
	h := &Host{
		Config:      config,
		background:  context.Background(),
		running:     map[*command]bool{},
		watchers:    map[string]map[*command]bool{},
		jobKeys:     map[string]bool{},
		groups:      map[string]*group{},
		remembered:  map[string]string{},
		connections: map[address]*Credentials{},
	}
	h.Configure(side, settings)
	return h, h.Run(ctx, Request{Command: Object{"open_store": Object{}}, migrates: true}, nil)
}

// Configure replaces the engine's configuration, from the next step on.
func (h *Host) Configure(side string, settings Object) {
	h.engineConfig.Store(&Object{"store": h.Store.Config(), side: maps.Clone(settings)})
}

// Request is a command, and what is given with it.
type Request struct {
	Command     any
	Credentials *Credentials
	// Signer stands in for the host's.
	Signer crypto.Signer
	// Apply makes an effect's change. It runs on the caller's goroutine, so that its panic is the caller's.
	Apply HandlerFunc
	// OnSent hears the id of a delegation that has been saved. It is never called after Run returns.
	OnSent   func(id string)
	migrates bool
}

// Run runs a command until it replies, and reads the reply into reply, unless that is nil.
//
// If ctx ends first, Run gives its cause. A command that has written nothing stops then. Any other
// goes on in the background, at least until it next sleeps.
func (h *Host) Run(ctx context.Context, request Request, reply any) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	h.mutex.Lock()
	c := h.newCommand(ctx, request)
	h.mutex.Unlock()
	defer context.AfterFunc(ctx, c.leave)()
	if request.Apply != nil {
		c.run(input{Command: request.Command})
	} else {
		go c.run(input{Command: request.Command})
	}
	select {
	case <-c.replied:
	case <-c.left:
	}
	switch {
	case !isClosed(c.replied):
		return context.Cause(ctx)
	case c.err != nil || reply == nil:
		return c.err
	}
	return json.Unmarshal(c.reply, reply)
}

// Work runs the worker until ctx ends. The last worker to end stops whatever has no caller.
func (h *Host) Work(ctx context.Context) {
	defer h.working(ctx)()
	for ctx.Err() == nil {
		h.Report(ctx, "read the due work", h.Run(ctx, Request{Command: Object{"work": Object{}}}, nil))
		Pause(ctx, time.Second)
	}
}

// RunDue makes one pass of the worker, and says when the next is due.
func (h *Host) RunDue(ctx context.Context) (time.Time, error) {
	defer h.working(ctx)()
	var next struct {
		DueAt core.Time `json:"due_at"`
	}
	err := h.Run(ctx, Request{Command: Object{"run_due": Object{}}}, &next)
	return next.DueAt.Time, err
}

func (h *Host) working(ctx context.Context) (end func()) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.workers++
	h.background = context.WithoutCancel(ctx)
	return func() {
		var stopped []*command
		h.mutex.Lock()
		if h.workers--; h.workers == 0 && ctx.Err() != nil {
			stopped = h.stop()
		}
		h.mutex.Unlock()
		for _, c := range stopped {
			<-c.ended
		}
	}
}

// stop cuts short the commands that have no caller, which to the engine is only a crash.
// The mutex is held.
func (h *Host) stop() (stopped []*command) {
	h.dropWaitingJobs()
	for c := range h.running {
		if c.job != nil || isClosed(c.replied) || c.caller.Err() != nil && c.Apply == nil {
			c.cancel()
			stopped = append(stopped, c)
		}
	}
	return stopped
}

func (h *Host) state() Object {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	jobs := make(map[string]int, len(h.groups))
	for name, group := range h.groups {
		jobs[name] = group.running + len(group.waiting)
	}
	return Object{"has_worker": h.workers > 0, "jobs": jobs, "streams": h.streams}
}

// Report logs a failure that has no caller to hear of it, unless it is only a shutdown.
func (h *Host) Report(ctx context.Context, what string, err error) {
	if err != nil && ctx.Err() == nil {
		h.Logger.ErrorContext(ctx, "holdback: could not "+what, "error", err)
	}
}

// Pause waits for the time to pass. It returns false if ctx ends first.
func Pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
