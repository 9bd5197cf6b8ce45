package engine

import (
	"errors"
	"strings"
	"sync"
	"testing"
)

func parse(text string) []byte { return []byte(`["money.parse", {"text": "` + text + `"}]`) }

// The input is legal, but it does not fit in this engine's memory, so the allocator traps.
func TestATrapCostsOnlyItsOwnCall(t *testing.T) {
	small, err := New(Component, 4<<20)
	if err != nil {
		t.Fatal(err)
	}
	held := len(small.slots)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for range 3 {
				if _, err := small.Call(parse(strings.Repeat("1", 5<<20))); err == nil || !strings.Contains(err.Error(), "wasm error") {
					t.Errorf("got %v, want a trap", err)
				}
				if answer, err := small.Call(parse("12.50 USD")); err != nil || !strings.Contains(string(answer), "1250") {
					t.Errorf("after a trap: %s, %v", answer, err)
				}
			}
		})
	}
	callers.Wait()
	if len(small.slots) != held {
		t.Errorf("%d of %d slots are left", len(small.slots), held)
	}

	for range held {
		_, _ = small.Call(parse(strings.Repeat("1", 5<<20)))
	}
	for range held {
		if kept := <-small.slots; kept != nil {
			t.Error("an instance was kept after its trap")
		}
	}

	// No slot is left, so this would block if it reached an instance.
	if _, err := small.Call(make([]byte, small.inputLimit+1)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v, want a refusal before the call", err)
	}
}

func TestADamagedComponentIsRefused(t *testing.T) {
	for _, damaged := range [][]byte{nil, Component[:8], Component[:len(Component)/2]} {
		if _, err := coreModule(damaged); err == nil {
			t.Errorf("%d bytes were taken for a component", len(damaged))
		}
	}
}
