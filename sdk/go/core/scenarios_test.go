package core_test

import (
	"encoding/json"
	"slices"
	"testing"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/scenario"
)

func TestScenarios(t *testing.T) {
	scenarios, err := scenario.Load("../../../host-test/scenarios")
	if err != nil {
		t.Fatal(err)
	}
	for _, each := range scenarios {
		t.Run(each.Name, func(t *testing.T) {
			t.Parallel()
			seen, err := each.Run()
			if err != nil {
				t.Fatal(err)
			}
			for i, step := range each.Steps {
				check(t, i+1, step, seen[i+1])
			}
		})
	}
}

func check(t *testing.T, index int, step scenario.Step, seen scenario.Seen) {
	var facts map[string]any
	text, _ := json.Marshal(seen.View)
	if err := json.Unmarshal(text, &facts); err != nil {
		t.Fatal(err)
	}
	if seen.Refusal != nil {
		facts = map[string]any{"error": seen.Refusal.Code}
		if step.Expect["error"] == nil {
			t.Fatalf("step %d (%s): %v", index, step.Do, seen.Refusal)
		}
	}
	for name, want := range step.Expect {
		if kinds, ok := want.([]any); ok {
			for _, kind := range kinds {
				handedOut := slices.ContainsFunc(seen.Actions, func(action core.Action) bool { return action.Kind == kind })
				if handedOut != (name == "due") {
					t.Errorf("step %d: %v should be %s", index, kind, name)
				}
			}
		} else if got := facts[name]; got != want && (got != "" || want != nil) {
			t.Errorf("step %d (%s): %s is %v, want %v", index, step.Do, name, got, want)
		}
	}
}
