package host

import (
	"context"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// Unavailable is all that a caller is told of a supplier's own fault.
const Unavailable = "The ledger is unavailable."

// Inbound is what a server does with a request. At most one field is set: with none, it serves it.
type Inbound struct {
	Work   *Arrival
	Answer *struct {
		Answer  core.Detail
		Message string
	}
	Fenced *struct {
		Work struct{ Delegator, ID string }
	}
	Refuse *struct{ Kind, Message string }
}

// Arrival is work that is yet to be admitted.
type Arrival struct {
	Delegator, Envelope string
	CallID              string `json:"call_id"`
	ArrivedAt           int64  `json:"arrived_at"`
}

// Publication is the status that a server may give out.
type Publication struct {
	State, Text string
	Cancel      bool
}

// Receive decides an A2A or MCP request before the server sees it. A stranger has no name.
func (h *Host) Receive(ctx context.Context, caller string, request Object) (inbound Inbound, err error) {
	command := Object{"supplier": Object{"receive": Object{"caller": Optional(caller), "request": request}}}
	err = h.Run(ctx, Request{Command: command}, &inbound)
	return inbound, err
}
