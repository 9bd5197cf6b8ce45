package holdback

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"holdback.invalid/holdback.git/sdk/go/internal/book"
)

const (
	// A claimed row is left to its worker for this long.
	claimFor = 5 * time.Second
	// Other processes write to the store too.
	longestSleep = time.Second
	maxJobs      = 64
	// A group with this many jobs is given no more, so one dead supplier cannot starve the rest.
	// It is also the size of a claim, so a group never has twice as many.
	groupShare = 8
)

// job is the due work of one row. Jobs with no group are bounded only in total.
type job struct {
	group string
	run   func(context.Context)
}

// queue is the due work in a store.
type queue interface {
	claim(ctx context.Context, due book.Due, busy []string) ([]job, error)
	nextWake(ctx context.Context, now time.Time) (time.Time, error)
}

// worker sleeps until work is due, and runs a bounded amount of it at once.
type worker struct {
	now    func() time.Time
	log    *slog.Logger
	nudged chan struct{}
	// flying holds a key for each action in flight.
	flying sync.Map

	mutex  sync.Mutex
	jobs   int
	groups map[string]int
}

func newWorker(clock func() time.Time, log *slog.Logger) *worker {
	return &worker{now: clock, log: log, nudged: make(chan struct{}, 1), groups: map[string]int{}}
}

func (w *worker) nudge() { signal(w.nudged) }

// run returns when ctx has ended and so has every job.
func (w *worker) run(ctx context.Context, due queue) {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	for ctx.Err() == nil {
		pause, err := w.sweep(ctx, due, &jobs)
		if err != nil && ctx.Err() == nil {
			w.log.ErrorContext(ctx, "holdback: could not read the due work", "error", err)
			sleep(ctx, longestSleep, nil)
			continue
		}
		sleep(ctx, pause, w.nudged)
	}
}

// sweep starts what is due, and says how long to sleep.
func (w *worker) sweep(ctx context.Context, due queue, jobs *sync.WaitGroup) (time.Duration, error) {
	now := w.now()
	limit, busy := w.room()
	if limit <= 0 {
		return longestSleep, nil
	}
	claimed, err := due.claim(ctx, book.Due{Now: now, Until: now.Add(claimFor), Limit: limit}, busy)
	if err != nil {
		return 0, err
	}
	for _, job := range claimed {
		w.count(job.group, +1)
		jobs.Go(func() {
			defer w.count(job.group, -1)
			job.run(ctx)
		})
	}
	if len(claimed) == limit {
		return 0, nil
	}
	wake, err := due.nextWake(ctx, now)
	if wake.IsZero() {
		return longestSleep, err
	}
	return min(wake.Sub(w.now()), longestSleep), err
}

func (w *worker) room() (limit int, busy []string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for group, jobs := range w.groups {
		if jobs >= groupShare {
			busy = append(busy, group)
		}
	}
	return min(maxJobs-w.jobs, groupShare), busy
}

func (w *worker) count(group string, change int) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if change < 0 && (w.jobs == maxJobs || w.groups[group] == groupShare) {
		w.nudge()
	}
	w.jobs += change
	if group == "" {
		return
	}
	if w.groups[group] += change; w.groups[group] == 0 {
		delete(w.groups, group)
	}
}

// flight names an action, so that its twin is not started while it is in flight.
type flight struct {
	subject any
	action  string
}

// takeOff returns false if the action's twin is in flight. Otherwise the caller must land it
// before saving the outcome, which can make the twin due.
func (w *worker) takeOff(f flight) (land func(), ok bool) {
	if _, taken := w.flying.LoadOrStore(f, true); taken {
		return nil, false
	}
	return sync.OnceFunc(func() { w.flying.Delete(f) }), true
}
