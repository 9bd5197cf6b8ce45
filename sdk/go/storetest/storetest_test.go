package storetest_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"holdback.invalid/holdback.git/sdk/go/holdback"
	"holdback.invalid/holdback.git/sdk/go/internal/memstore"
	"holdback.invalid/holdback.git/sdk/go/storetest"
)

func TestASoundStorePassesAgainAndAgain(t *testing.T) {
	store := new(memstore.Store)
	for range 2 {
		if err := storetest.Check(t.Context(), store); err != nil {
			t.Fatal(err)
		}
	}
}

// flawed is a sound store with one fault.
type flawed struct {
	memstore.Store
	fault string
}

func (f *flawed) Get(ctx context.Context, key string) (string, error) {
	value, err := f.Store.Get(ctx, key)
	switch f.fault {
	case "cuts long values":
		value = value[:min(len(value), 65535)]
	case "fails for an absent key":
		if value == "" {
			err = errors.New("no such key")
		}
	}
	return value, err
}

func (f *flawed) Scan(ctx context.Context, start, end string, limit int) ([]holdback.KeyValueEntry, error) {
	switch f.fault {
	case "includes the end":
		end += "\x00"
	case "skips the start":
		start += "\x00"
	case "ignores the limit":
		limit = 1 << 30
	case "gives one page":
		limit = min(limit, 1000)
	}
	found, err := f.Store.Scan(ctx, start, end, limit)
	if f.fault == "sorts without case" {
		slices.SortFunc(found, func(a, b holdback.KeyValueEntry) int {
			return strings.Compare(strings.ToLower(a.Key), strings.ToLower(b.Key))
		})
	}
	return found, err
}

func (f *flawed) Commit(ctx context.Context, batch holdback.KeyValueBatch) (bool, error) {
	isAbsent := func(entry holdback.KeyValueEntry) bool { return entry.Value == "" }
	// checkEarly checks some of the conditions outside the transaction.
	checkEarly := func(early func(holdback.KeyValueEntry) bool) bool {
		holds, _ := f.Store.Commit(ctx, holdback.KeyValueBatch{Expect: batch.Expect})
		time.Sleep(time.Millisecond)
		batch.Expect = slices.DeleteFunc(batch.Expect, early)
		return holds
	}
	switch f.fault {
	case "ignores absence":
		batch.Expect = slices.DeleteFunc(batch.Expect, isAbsent)
	case "checks only the first":
		batch.Expect = batch.Expect[:min(len(batch.Expect), 1)]
	case "never deletes":
		batch.Set = slices.DeleteFunc(batch.Set, isAbsent)
	case "writes although it conflicts":
		defer f.Store.Commit(ctx, holdback.KeyValueBatch{Set: batch.Set[:1]})
	case "checks before its transaction":
		if !checkEarly(func(holdback.KeyValueEntry) bool { return true }) {
			return false, nil
		}
	case "locks only what it writes":
		if !checkEarly(func(expected holdback.KeyValueEntry) bool {
			return !slices.ContainsFunc(batch.Set, func(set holdback.KeyValueEntry) bool { return set.Key == expected.Key })
		}) {
			return false, nil
		}
	case "writes one key at a time":
		committed, err := f.Store.Commit(ctx, holdback.KeyValueBatch{Expect: batch.Expect, Set: batch.Set[:1]})
		if time.Sleep(time.Millisecond); committed {
			return f.Store.Commit(ctx, holdback.KeyValueBatch{Set: batch.Set[1:]})
		}
		return false, err
	}
	return f.Store.Commit(ctx, batch)
}

func TestEachFaultIsNamed(t *testing.T) {
	for fault, promise := range map[string]string{
		"cuts long values":              "a value comes back",
		"fails for an absent key":       "no such key",
		"never deletes":                 "a value comes back",
		"includes the end":              "a scan is ordered",
		"skips the start":               "a scan is ordered",
		"ignores the limit":             "a scan is ordered",
		"gives one page":                "a scan is ordered",
		"sorts without case":            "a scan is ordered",
		"ignores absence":               "a batch commits whole",
		"checks only the first":         "a batch commits whole",
		"writes although it conflicts":  "a batch commits whole",
		"checks before its transaction": "no racing commit is lost",
		"writes one key at a time":      "one key of a batch",
		"locks only what it writes":     "a key that is only expected",
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			if err := storetest.Check(t.Context(), &flawed{fault: fault}); err == nil || !strings.Contains(err.Error(), promise) {
				t.Errorf("got %v, want a failure of %q", err, promise)
			}
		})
	}
}
