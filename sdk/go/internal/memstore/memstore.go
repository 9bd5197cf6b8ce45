// Package memstore is a key-value store for this module's tests. It is not durable.
package memstore

import (
	"context"
	"slices"
	"strings"
	"sync"

	"holdback.invalid/holdback.git/sdk/go/holdback"
)

// Store is a [holdback.KeyValueStore]. The zero value is empty.
type Store struct {
	mutex  sync.Mutex
	values map[string]string
}

func (s *Store) Get(_ context.Context, key string) (string, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.values[key], nil
}

func (s *Store) Scan(_ context.Context, start, end string, limit int) (found []holdback.KeyValueEntry, _ error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for key, value := range s.values {
		if start <= key && key < end {
			found = append(found, holdback.KeyValueEntry{Key: key, Value: value})
		}
	}
	slices.SortFunc(found, func(a, b holdback.KeyValueEntry) int { return strings.Compare(a.Key, b.Key) })
	return found[:min(len(found), limit)], nil
}

func (s *Store) Commit(_ context.Context, batch holdback.KeyValueBatch) (bool, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, expected := range batch.Expect {
		if s.values[expected.Key] != expected.Value {
			return false, nil
		}
	}
	if s.values == nil {
		s.values = map[string]string{}
	}
	for _, entry := range batch.Set {
		if s.values[entry.Key] = entry.Value; entry.Value == "" {
			delete(s.values, entry.Key)
		}
	}
	return true, nil
}
