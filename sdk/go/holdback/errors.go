package holdback

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/internal/book"
)

// Error is a refusal, with a code. Compare it with [errors.Is].
type Error = core.Error

// The component's refusals, which package core describes.
var (
	ErrCapabilityScopeDivergence = core.ErrCapabilityScopeDivergence
	ErrCompensationUnconfirmed   = core.ErrCompensationUnconfirmed
	ErrEvidenceRefused           = core.ErrEvidenceRefused
	ErrNotAllowed                = core.ErrNotAllowed
	ErrFenced                    = core.ErrFenced
	ErrInvalidInput              = core.ErrInvalidInput
	ErrCorruptState              = core.ErrCorruptState
	ErrTooLarge                  = core.ErrTooLarge
	ErrInternal                  = core.ErrInternal
)

// A store's refusals.
var (
	// ErrBudgetExceeded means that the hold would take the budget past its limit.
	ErrBudgetExceeded = book.ErrBudgetExceeded
	// ErrNotFound means that there is no such delegation or budget.
	ErrNotFound = book.ErrNotFound
)

func refuse(kind *Error, format string, args ...any) error {
	return &Error{Code: kind.Code, Message: fmt.Sprintf(format, args...)}
}

// isRefusal tells an error that will come again from one that may pass, such as a store's outage.
func isRefusal(err error) bool {
	_, refused := errors.AsType[*Error](err)
	return refused
}

// silence is why something failed, in words that are safe to log and to store.
type silence string

func (s silence) Error() string { return string(s) }

// discreet reduces an error from the user's code to its kind, since its text could hold a token.
func discreet(err error) error {
	if safe, ok := errors.AsType[silence](err); ok {
		return safe
	}
	return silence(fmt.Sprintf("failed with a %T", err))
}

// recovering runs the user's code, and turns its panic into an error that says where it was.
func recovering(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = silence(fmt.Sprintf("panicked with a %T%s", cause, panicSite()))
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
