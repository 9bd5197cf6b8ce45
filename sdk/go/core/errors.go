package core

// Error is why a call was refused. Compare it with [errors.Is], which looks at the code alone.
type Error struct {
	Code string `json:"code"`
	// Message says what happened and what to do. It never holds a token.
	Message string `json:"message"`
	Detail  Detail `json:"detail"`
}

// One error for each code.
var (
	// ErrCapabilityScopeDivergence means that the token could not see the task through.
	ErrCapabilityScopeDivergence = &Error{Code: "capability_scope_divergence"}
	// ErrCompensationUnconfirmed means that nothing shows yet that the hold may be released.
	ErrCompensationUnconfirmed = &Error{Code: "compensation_unconfirmed"}
	// ErrEvidenceRefused is a bad receipt or ruling. It is also an [ErrCompensationUnconfirmed].
	ErrEvidenceRefused = &Error{Code: "evidence_refused"}
	// ErrNotAllowed means that the state forbids the event.
	ErrNotAllowed = &Error{Code: "not_allowed"}
	// ErrFenced means that the work was revoked, so no effect may begin.
	ErrFenced       = &Error{Code: "fenced"}
	ErrInvalidInput = &Error{Code: "invalid_input"}
	ErrCorruptState = &Error{Code: "corrupt_state"}
	ErrTooLarge     = &Error{Code: "too_large"}
	// ErrInternal means that the component trapped. The next call gets a fresh instance.
	ErrInternal = &Error{Code: "internal"}
)

func (e *Error) Error() string {
	if e.Message == "" {
		return e.Code
	}
	return e.Code + ": " + e.Message
}

// Is reports whether target has the same code, or one that this code is a kind of.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && (e.Code == other.Code ||
		e.Code == ErrEvidenceRefused.Code && other.Code == ErrCompensationUnconfirmed.Code)
}
