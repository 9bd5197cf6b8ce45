package host

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// cause is why an action gave nothing, in the engine's words.
type cause string

const (
	notStarted  cause = "not_started"
	timedOut    cause = "timed_out"
	tooLarge    cause = "too_large"
	interrupted cause = "interrupted"
	otherCause  cause = "other"
)

// failure is an error whose words are this package's own, and so are safe to log and to store.
type failure struct {
	cause cause
	why   string
}

func (f failure) Error() string { return f.why }

var errTimedOut = failure{timedOut, "timed out"}

func failed(cause cause, why string) Object {
	return Object{"failed": Object{"cause": cause, "why": why}}
}

func failedWith(err error) Object {
	safe := discreet(err)
	return failed(safe.cause, safe.why)
}

// Discreet reduces an error from someone else's code to its type, since its text could hold a token.
func Discreet(err error) error { return discreet(err) }

func discreet(err error) failure {
	if safe, ok := errors.AsType[failure](err); ok {
		return safe
	}
	return failure{otherCause, fmt.Sprintf("failed with a %T", err)}
}

// callUser runs the user's code, and gives up on it at the time limit even if it ignores its context.
func callUser[T any](ctx context.Context, timeout millis, call func(context.Context) (T, error)) (none T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout.duration())
	defer cancel()
	var value T
	returned := make(chan error, 1)
	go func() {
		returned <- recovering(func() (err error) {
			value, err = call(ctx)
			return err
		})
	}()
	select {
	case err := <-returned:
		return value, err
	case <-time.After(timeout.duration()):
		return none, errTimedOut
	}
}

// recovering turns a panic into an error that says where it was.
func recovering(run func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = failure{otherCause, fmt.Sprintf("panicked with a %T%s", value, panicSite())}
		}
	}()
	return run()
}

// panicSite, from a deferred function, names the nearest frame outside the runtime.
func panicSite() string {
	for depth := 2; ; depth++ {
		counter, file, line, ok := runtime.Caller(depth)
		if !ok {
			return ""
		}
		if !strings.HasPrefix(runtime.FuncForPC(counter).Name(), "runtime.") {
			return fmt.Sprintf(" at %s:%d", filepath.Base(file), line)
		}
	}
}
