package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"holdback.invalid/holdback.git/sdk/go/holdback"
)

type recipe struct {
	URL        string
	Steps      []string
	Lease, Lag time.Duration
	KeyLasts   time.Duration `json:"key_lasts"`
	Repeatable bool
}

func (r *recipe) guard(gate *holdback.Gate) *holdback.GuardedFunction[any] {
	return holdback.NewGuardedFunction(gate, holdback.RecipeConfig[any, any]{
		Name: "order", Supplier: r.URL, Repeatable: r.Repeatable,
		Lease: r.Lease * time.Millisecond, Lag: r.Lag * time.Millisecond, KeyLasts: r.KeyLasts * time.Millisecond,
		Call:    post[any, any](r, "call"),
		Find:    post[any, []any](r, "find"),
		Fence:   errorOnly(post[any, any](r, "fence")),
		Undo:    errorOnly(post[any, any](r, "undo")),
		Verify:  post[any, bool](r, "verify"),
		Done:    post[any, bool](r, "done"),
		Refused: post[json.RawMessage, bool](r, "refused"),
		Price:   post[any, string](r, "price"),
		Fee:     post[any, string](r, "fee"),
	})
}

// post gives nil for a step that is not declared.
func post[S, V any](r *recipe, name string) func(context.Context, holdback.StepContext, S) (V, error) {
	if name != "call" && !slices.Contains(r.Steps, name) {
		return nil
	}
	return func(ctx context.Context, step holdback.StepContext, subject S) (none V, _ error) {
		body := bytes.NewReader(must(json.Marshal(map[string]any{"subject": subject, "key": step.Key})))
		url := strings.TrimSuffix(r.URL, "/") + "/" + name
		response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, "POST", url, body)))
		if err != nil {
			return none, err
		}
		defer response.Body.Close()
		if response.StatusCode == http.StatusConflict {
			return none, holdback.ErrNotApplied
		} else if response.StatusCode != http.StatusOK {
			return none, errors.New(response.Status)
		}
		var value *V
		if err := json.NewDecoder(response.Body).Decode(&value); err != nil {
			return none, err
		} else if value != nil {
			return *value, nil
		} else if slices.Contains([]string{"call", "fence", "undo", "fee"}, name) {
			return none, nil
		}
		return none, errors.New("null would pass for an empty list, or for false")
	}
}

func errorOnly(run func(context.Context, holdback.StepContext, any) (any, error)) func(context.Context, holdback.StepContext, any) error {
	if run == nil {
		return nil
	}
	return func(ctx context.Context, step holdback.StepContext, subject any) error {
		value, err := run(ctx, step, subject)
		if value == false {
			return errors.New("the supplier said no")
		}
		return err
	}
}
