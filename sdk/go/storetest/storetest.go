// Package storetest checks that a [holdback.KeyValueStore] can be trusted with money.
package storetest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"holdback.invalid/holdback.git/sdk/go/holdback"
)

type entries = []holdback.KeyValueEntry

// Check exercises a store, and gives an error for each promise that it breaks. It writes only under
// keys of its own that begin with "storetest/", and leaves them there. It cannot see whether a
// commit would outlast a power cut.
func Check(ctx context.Context, store holdback.KeyValueStore) (broken error) {
	for _, promise := range []struct {
		name  string
		check func(*trial)
	}{
		{"a value comes back as it was written", values},
		{"a scan is ordered and bounded", scans},
		{"a batch commits whole, and only as expected", conditions},
		{"no racing commit is lost", counter},
		{"a key that is only expected is checked in the same transaction", writeSkew},
	} {
		t := &trial{ctx: ctx, store: store, prefix: "storetest/" + rand.Text() + "/"}
		if promise.check(t); t.err != nil {
			broken = errors.Join(broken, fmt.Errorf("%s: %w", promise.name, t.err))
		}
	}
	return broken
}

func values(t *trial) {
	t.wantValue("absent", "")
	written := entries{
		{Key: "key", Value: `{"text":"é 椅子 🪑 \u0000 \\"}`}, {Key: "KEY", Value: " 007\n"},
		{Key: strings.Repeat("%2F", 200), Value: "long key"}, {Key: "large", Value: strings.Repeat("椅", 1<<19)},
	}
	t.wantCommit(true, nil, written)
	for _, entry := range written {
		t.wantValue(entry.Key, entry.Value)
	}
	t.wantCommit(true, written, entries{{Key: "key"}, {Key: "absent"}, {Key: "KEY", Value: "7"}})
	t.wantValue("key", "")
	t.wantValue("KEY", "7")
}

func scans(t *trial) {
	// In the order of bytes, which no locale's collation shares.
	keys := []string{"a/%", "a/-", "a/.", "a//", "a/10", "a/9", "a/B", "a/_", "a/a", "a/a/", "a/a/a", "a/aa", "a/~", "b"}
	var all entries
	for _, key := range slices.Backward(keys) {
		t.wantCommit(true, nil, entries{{Key: key, Value: "of " + key}})
		all = slices.Insert(all, 0, holdback.KeyValueEntry{Key: key, Value: "of " + key})
	}
	t.wantScan("a", "c", 100, all)
	t.wantScan("a/-", "a/9", 100, all[1:5])
	t.wantScan("a/", "c", 3, all[:3])
	t.wantScan("c", "d", 100, nil)
	t.wantCommit(true, nil, entries{{Key: keys[0]}})
	t.wantScan("a/", "c", 3, all[1:4])

	// More than one page of a store that pages: a short scan would read as the last.
	var many entries
	for i := range 1200 {
		many = append(many, holdback.KeyValueEntry{Key: fmt.Sprintf("many/%04d", i), Value: "1"})
	}
	for batch := range slices.Chunk(many, 50) {
		t.wantCommit(true, nil, batch)
	}
	t.wantScan("many/", "many/~", 5000, many)
}

func conditions(t *trial) {
	before := entries{{Key: "a", Value: "one"}, {Key: "b", Value: "two"}}
	t.wantCommit(true, entries{{Key: "a"}}, before)
	changes := entries{{Key: "a"}, {Key: "b", Value: "changed"}, {Key: "c", Value: "new"}}
	for _, wrong := range (entries{{Key: "b", Value: "TWO"}, {Key: "b"}, {Key: "unwritten", Value: "one"}}) {
		t.wantCommit(false, entries{before[0], wrong}, changes)
		t.wantScan("", "~", 10, before)
	}
	t.wantCommit(true, append(entries{{Key: "unwritten"}}, before...), changes)
	t.wantScan("", "~", 10, changes[1:])
}

const racers, rounds = 8, 20

// counter moves two keys together, so a reader sees a batch that is only half there.
func counter(t *trial) {
	var racing sync.WaitGroup
	for range racers {
		racing.Go(func() {
			for won := 0; won < rounds && !t.hasFailed(); {
				seen := t.get("first")
				count, _ := strconv.Atoi(seen)
				if second, _ := strconv.Atoi(t.get("second")); second < count {
					t.fail(fmt.Errorf("one key of a batch read %d, and then the other %d", count, second))
				}
				next := strconv.Itoa(count + 1)
				if t.commit(entries{{Key: "first", Value: seen}}, entries{{Key: "first", Value: next}, {Key: "second", Value: next}}) {
					won++
				}
			}
		})
	}
	racing.Wait()
	t.wantValue("first", strconv.Itoa(racers*rounds))
}

// writeSkew has each of two commits expect the absence of the key that the other writes.
func writeSkew(t *trial) {
	for round := range racers * rounds {
		keys := [2]string{fmt.Sprint(round, "/a"), fmt.Sprint(round, "/b")}
		var won [2]bool
		var racing sync.WaitGroup
		for i := range keys {
			racing.Go(func() { won[i] = t.commit(entries{{Key: keys[1-i]}}, entries{{Key: keys[i], Value: "1"}}) })
		}
		if racing.Wait(); won[0] && won[1] {
			t.fail(errors.New("two commits both succeeded, although each ruled the other out"))
			return
		}
	}
}

// trial uses a store under a prefix, and keeps the first thing that went wrong.
type trial struct {
	ctx    context.Context
	store  holdback.KeyValueStore
	prefix string
	mutex  sync.Mutex
	err    error
}

func (t *trial) fail(err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.err = cmp.Or(t.err, err, t.ctx.Err())
}

func (t *trial) hasFailed() bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.err != nil
}

func (t *trial) prefixed(bare entries) (all entries) {
	for _, entry := range bare {
		all = append(all, holdback.KeyValueEntry{Key: t.prefix + entry.Key, Value: entry.Value})
	}
	return all
}

func (t *trial) get(key string) string {
	value, err := t.store.Get(t.ctx, t.prefix+key)
	t.fail(err)
	return value
}

func (t *trial) commit(expect, set entries) bool {
	committed, err := t.store.Commit(t.ctx, holdback.KeyValueBatch{Expect: t.prefixed(expect), Set: t.prefixed(set)})
	t.fail(err)
	return committed
}

func (t *trial) wantValue(key, want string) {
	if got := t.get(key); got != want {
		t.fail(fmt.Errorf("a get of %.40q gave %.40q, not %.40q", key, got, want))
	}
}

func (t *trial) wantCommit(want bool, expect, set entries) {
	if got := t.commit(expect, set); got != want {
		t.fail(fmt.Errorf("a commit gave %t when it expected %.40q", got, expect))
	}
}

func (t *trial) wantScan(start, end string, limit int, want entries) {
	got, err := t.store.Scan(t.ctx, t.prefix+start, t.prefix+end, limit)
	if t.fail(err); !slices.Equal(got, t.prefixed(want)) {
		t.fail(fmt.Errorf("a scan from %q to %q with the limit %d gave %d entries, beginning %q; want %d, beginning %q",
			start, end, limit, len(got), got[:min(len(got), 4)], len(want), want[:min(len(want), 4)]))
	}
}
