// Package core is Holdback's state machines with nothing around them: a blob goes in and a step
// comes out. It is for hosts that store the blob themselves; most programs want package holdback.
//
// The functions mirror the component's WIT, which is their reference. An options argument is a
// JSON object, or empty for none. Everything is safe for concurrent use, and an error changes
// nothing. The first call compiles the component.
package core

import (
	"bytes"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"holdback.invalid/holdback.git/sdk/go/internal/engine"
)

const memoryBytes = 128 << 20

var sharedEngine = sync.OnceValues(func() (*engine.Engine, error) {
	return engine.New(engine.Component, memoryBytes)
})

type arguments map[string]any

func call[T any](function string, args arguments) (T, error) {
	var response struct {
		OK    T      `json:"ok"`
		Error *Error `json:"error"`
	}
	var request bytes.Buffer
	encoder := json.NewEncoder(&request)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode([]any{function, args}); err != nil {
		return response.OK, err
	}
	text, err := invoke((*engine.Engine).Call, function, request.Bytes())
	if err != nil {
		return response.OK, err
	}
	if err := json.Unmarshal(text, &response); err != nil {
		return response.OK, err
	}
	if response.Error != nil {
		return response.OK, response.Error
	}
	return response.OK, nil
}

// Run takes one step of one of the engine's commands, for a host with budgets and a worker of its
// own. The request and the step are JSON objects, and a refusal is the step's "error". Run itself
// fails only with [ErrTooLarge] or [ErrInternal].
func Run(request []byte) (step []byte, err error) {
	return invoke((*engine.Engine).Run, "engine.run", request)
}

func invoke(export func(*engine.Engine, []byte) ([]byte, error), name string, request []byte) ([]byte, error) {
	running, err := sharedEngine()
	if err != nil {
		return nil, err
	}
	response, err := export(running, request)
	switch {
	case errors.Is(err, engine.ErrTooLarge):
		return nil, &Error{Code: ErrTooLarge.Code, Message: err.Error()}
	case err != nil:
		return nil, &Error{Code: ErrInternal.Code, Message: name + " trapped, and nothing was changed: " + err.Error()}
	}
	return response, nil
}

// optional turns Go's zero value into the WIT's none.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// Time is Unix milliseconds in JSON. The zero Time stands for none.
type Time struct{ time.Time }

// MarshalJSON writes a number, or null.
func (t Time) MarshalJSON() ([]byte, error) {
	if t.IsZero() {
		return []byte("null"), nil
	}
	return json.Marshal(t.UnixMilli())
}

// UnmarshalJSON reads a number, or null.
func (t *Time) UnmarshalJSON(text []byte) error {
	var milliseconds *int64
	err := json.Unmarshal(text, &milliseconds)
	if milliseconds != nil {
		t.Time = time.UnixMilli(*milliseconds)
	}
	return err
}

// Detail is a JSON object that may gain keys.
type Detail string

// Decode reads the detail as [json.Unmarshal] does.
func (d Detail) Decode(into any) error {
	if d == "" {
		return nil
	}
	return json.Unmarshal([]byte(d), into)
}

// Action is something for the host to do, once it has saved the step that carries it.
type Action struct {
	Kind string `json:"kind"`
	// Ticket names this action when its outcome is fed back.
	Ticket string `json:"ticket"`
	// Request is present when the action is one HTTP exchange.
	Request *HTTPRequest `json:"request"`
	Detail  Detail       `json:"detail"`
}

// HTTPRequest is a whole request, less the credential. Send it once, and follow no redirect.
type HTTPRequest struct {
	Method  string      `json:"method"`
	URL     string      `json:"url"`
	Headers [][2]string `json:"headers"`
	Body    string      `json:"body"`
	// Credential is what the host adds: "work", "control", "client" or "none".
	Credential string `json:"credential"`
}

// AuditRecord is one link of the audit trail.
type AuditRecord struct {
	Seq   uint32 `json:"seq"`
	Event string `json:"event"`
	// Line is one line of JSON, to be stored byte for byte.
	Line string `json:"line"`
}
