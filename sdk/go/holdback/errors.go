package holdback

import (
	"errors"
	"fmt"

	"holdback.invalid/holdback.git/sdk/go/core"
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

// The refusals that only a store or a peer can cause.
var (
	// ErrBudgetExceeded means that a budget refused the hold. The error's Detail has the "budget",
	// the "cause" and what is "available".
	ErrBudgetExceeded = &Error{Code: "budget_exceeded"}
	// ErrApprovalRequired means that an answer was not sent, because its raise awaits approval.
	ErrApprovalRequired = &Error{Code: "approval_required"}
	// ErrChanged means that the delegation is no longer as the given view shows it.
	ErrChanged = &Error{Code: "changed"}
	// ErrNotFound means that there is no such delegation, budget or task.
	ErrNotFound = &Error{Code: "not_found"}
	// ErrUnreachable means that a supplier could not be reached, or was not heard to answer.
	ErrUnreachable = &Error{Code: "unreachable"}
)

func refuse(kind *Error, format string, args ...any) error {
	return &Error{Code: kind.Code, Message: fmt.Sprintf(format, args...)}
}

// isRefusal tells an error that will come again from one that may pass, such as a store's outage.
func isRefusal(err error) bool {
	_, refused := errors.AsType[*Error](err)
	return refused
}
