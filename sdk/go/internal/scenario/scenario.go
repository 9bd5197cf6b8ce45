// Package scenario replays the scenario files that every host must pass.
package scenario

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// Scenario is one delegation's life.
type Scenario struct {
	Name  string `json:"-"`
	Start int64
	Terms map[string]json.RawMessage
	Steps []Step
}

// Step is one event, and what is expected of it.
type Step struct {
	At           int64
	Do, To       string
	Status       int
	Body         json.RawMessage
	Challenge    string
	JWS          string
	Amount       *int64
	SupplierKeys json.RawMessage `json:"supplier_keys"`
	Expect       map[string]any
}

// Seen is what a step led to. After a refusal or a query, the state is the one before.
type Seen struct {
	core.Step
	Refusal *core.Error
}

// Load reads every scenario in a directory, in the order of their names.
func Load(directory string) ([]Scenario, error) {
	paths, err := filepath.Glob(filepath.Join(directory, "*.json"))
	if err != nil || len(paths) == 0 {
		return nil, fmt.Errorf("%s has no scenarios", directory)
	}
	scenarios := make([]Scenario, len(paths))
	for i, path := range paths {
		text, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(text, &scenarios[i])
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		scenarios[i].Name = strings.TrimSuffix(filepath.Base(path), ".json")
	}
	slices.SortFunc(scenarios, func(a, b Scenario) int { return strings.Compare(a.Name, b.Name) })
	return scenarios, nil
}

// Run gives the opening, and then what each step led to.
func (s Scenario) Run() ([]Seen, error) {
	terms, err := s.terms()
	if err != nil {
		return nil, err
	}
	opened, err := core.Open(terms, time.UnixMilli(s.Start))
	if err != nil {
		return nil, err
	}
	seen := []Seen{{Step: opened}}
	for _, step := range s.Steps {
		state := seen[len(seen)-1].State
		next, err := step.apply(state, time.UnixMilli(s.Start+step.At))
		refusal, refused := errors.AsType[*core.Error](err)
		if refused {
			next.State = state
		} else if err != nil {
			return nil, err
		}
		seen = append(seen, Seen{next, refusal})
	}
	return seen, nil
}

// terms puts whatever is not a typed field into the options.
func (s Scenario) terms() (terms core.Terms, err error) {
	typed := []string{"id", "protocol", "endpoint", "delegator", "supplier", "class", "amount", "currency"}
	options := map[string]json.RawMessage{}
	for name, value := range s.Terms {
		if !slices.Contains(typed, name) {
			options[name] = value
		}
	}
	whole, _ := json.Marshal(s.Terms) // Both were read from JSON.
	rest, _ := json.Marshal(options)
	err = json.Unmarshal(whole, &terms)
	terms.Options = string(rest)
	return terms, err
}

func (s Step) apply(state core.Gate, now time.Time) (core.Step, error) {
	switch s.Do {
	case "submit":
		return state.Submit(now)
	case "answer":
		return state.Answer(now)
	case "advance":
		return state.Advance(now)
	case "retry":
		return state.Retry(now)
	case "revoke":
		return state.Revoke("", now)
	case "revoke_identity":
		return state.RevokeIdentity("", now)
	case "reply":
		return state.Reply(core.Outcome{Ticket: s.To, Status: s.Status, Body: s.body(), Challenge: s.Challenge}, now)
	case "observe":
		return state.Observe(s.body(), now)
	case "present":
		return state.Present(s.JWS, now)
	case "accept":
		return state.Accept(s.Amount, now)
	case "rekey":
		return state.Rekey(`{"supplier_keys":`+string(s.SupplierKeys)+`}`, now)
	case "release":
		view, err := state.Release(now)
		return core.Step{State: state, View: view}, err
	}
	return core.Step{}, fmt.Errorf("unknown step %q", s.Do)
}

// body is a string as it is, and any other JSON made compact.
func (s Step) body() string {
	var text string
	if len(s.Body) == 0 || json.Unmarshal(s.Body, &text) == nil {
		return text
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, s.Body) // It was read from JSON.
	return compact.String()
}
