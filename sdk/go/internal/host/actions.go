package host

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"

	"holdback.invalid/holdback.git/sdk/go/core"
)

type millis int64

// duration stops at about 280 years, past which it would overflow.
func (m millis) duration() time.Duration { return time.Duration(min(m, 1<<43)) * time.Millisecond }

type span struct {
	Name       string
	Attributes map[string]string
}

// perform does an action, and gives the engine's answer for what came of it.
func (c *command) perform(a action, traced *span) Object {
	ctx := c.ctx
	if traced != nil {
		spanned, begun := otel.Tracer(TelemetryScope).Start(ctx, "holdback."+traced.Name)
		defer begun.End()
		for name, value := range traced.Attributes {
			begun.SetAttributes(attribute.String("holdback."+name, value))
		}
		ctx = spanned
	}
	switch {
	case a.Credentials != nil:
		return c.findCredentials(ctx, *a.Credentials)
	case a.HTTP != nil:
		return c.request(ctx, *a.HTTP)
	case a.Receive != nil:
		return c.receive(a.Receive.Timeout.duration())
	case a.Sleep != nil:
		return c.sleep(a.Sleep.Until.Time, a.Sleep.AtMost.duration())
	case a.Hmac != nil:
		mac := hmac.New(sha256.New, c.host.WebhookSecret)
		mac.Write([]byte(a.Hmac.Input))
		return signed(mac.Sum(nil))
	case a.Sign != nil:
		return c.sign(ctx, a.Sign.Input, a.Sign.Timeout)
	case a.Handler != nil:
		return c.handle(ctx, *a.Handler)
	case a.Recipe != nil:
		return c.runStep(ctx, *a.Recipe)
	case a.OnGate != nil && c.host.Gate.Load() != nil:
		return c.onGate(ctx, a.OnGate.Command)
	}
	return failed(notStarted, "this host cannot perform the action")
}

func signed(signature []byte) Object {
	return Object{"signed": Object{"signature": base64.RawURLEncoding.EncodeToString(signature)}}
}

func (c *command) sign(ctx context.Context, input string, timeout millis) Object {
	signer := cmp.Or(c.Signer, c.host.Signer)
	signature, err := callUser(ctx, timeout, func(context.Context) ([]byte, error) {
		hash := crypto.SHA256
		if _, hashesForItself := signer.Public().(ed25519.PublicKey); hashesForItself {
			hash = 0
		}
		return crypto.SignMessage(signer, rand.Reader, []byte(input), hash)
	})
	if c.caught = err; err != nil {
		return failedWith(err)
	}
	return signed(signature)
}

// Handler is a call of one of an effect's handlers. Arguments and Result are JSON.
type Handler struct {
	Role, Kind, Key, Arguments, Result string
	Timeout                            millis
}

// HandlerFunc gives the engine's word for how a handler ended, or the error that it failed with.
type HandlerFunc func(context.Context, Handler) (Object, error)

func (c *command) handle(ctx context.Context, call Handler) Object {
	var handled Object
	var err error
	switch {
	case call.Role != "apply":
		handled, err = callUser(ctx, call.Timeout, func(ctx context.Context) (Object, error) {
			return c.host.Reverse(ctx, call)
		})
	case c.caller.Err() != nil:
		return failed(notStarted, "its caller had gone")
	default:
		// It is waited for even past its lease: a commit that nobody reports could outlive its undo.
		leased, cancel := context.WithTimeout(ctx, call.Timeout.duration())
		defer cancel()
		handled, err = c.Apply(leased, call)
	}
	if err != nil {
		return failedWith(err)
	}
	return Object{"handled": handled}
}

// RecipeCall is a run of one of a recipe's steps. Subject, Request and Result are JSON.
type RecipeCall struct {
	Recipe, Step, Subject, Key, Request, Result string
	TaskID                                      string `json:"task_id"`
	Timeout                                     millis
	NotAfter                                    core.Time `json:"not_after"`
}

func (c *command) runStep(ctx context.Context, call RecipeCall) Object {
	timeout := call.Timeout
	if !call.NotAfter.IsZero() {
		timeout = min(timeout, millis(call.NotAfter.Sub(c.host.Clock()).Milliseconds()))
	}
	if timeout <= 0 {
		return failed(notStarted, "its time had passed")
	}
	handled, err := callUser(ctx, timeout, func(ctx context.Context) (Object, error) {
		return c.host.RunStep(ctx, call)
	})
	if err != nil {
		c.host.Report(ctx, "run "+call.Recipe+"'s "+call.Step, Discreet(err))
		return failedWith(err)
	}
	return Object{"handled": handled}
}

func (c *command) onGate(ctx context.Context, command json.RawMessage) Object {
	var reply json.RawMessage
	c.caught = c.host.Gate.Load().Run(ctx, Request{Command: command, Credentials: c.Credentials}, &reply)
	// After a trap the gate may have saved an earlier step, so that is no refusal.
	if refusal, ok := errors.AsType[*core.Error](c.caught); ok && !errors.Is(refusal, core.ErrInternal) {
		return Object{"raised": refusal}
	} else if c.caught != nil {
		return failedWith(c.caught)
	}
	return Object{"returned": Object{"body": string(reply)}}
}

// withoutContent stands in for an answer that is too large to pass to the engine.
func withoutContent(answer Object) Object {
	handled, _ := answer["handled"].(Object)
	if returned, _ := handled["returned"].(Object); returned["value"] != nil {
		return Object{"handled": Object{"returned": Object{}}} // It has committed all the same.
	}
	return failed(tooLarge, "the answer is too large to read")
}
