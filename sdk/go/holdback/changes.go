package holdback

import (
	"context"
	"sync"
	"time"
)

// changes wakes whoever waits on a delegation or a ledger when this process saves it.
type changes struct {
	mutex   sync.Mutex
	waiters map[any]map[chan struct{}]bool
}

func (c *changes) announce(subject any) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for waiter := range c.waiters[subject] {
		signal(waiter)
	}
}

// await calls check after each local change, and at intervals since other processes write too,
// until it returns true or ctx ends.
func (c *changes) await(ctx context.Context, subject any, interval time.Duration, check func() bool) {
	changed := make(chan struct{}, 1)
	c.mutex.Lock()
	if c.waiters == nil {
		c.waiters = map[any]map[chan struct{}]bool{}
	}
	if c.waiters[subject] == nil {
		c.waiters[subject] = map[chan struct{}]bool{}
	}
	c.waiters[subject][changed] = true
	c.mutex.Unlock()
	defer func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if delete(c.waiters[subject], changed); len(c.waiters[subject]) == 0 {
			delete(c.waiters, subject)
		}
	}()
	for !check() && sleep(ctx, interval, changed) {
	}
}

func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
