package host

import (
	"bytes"
	"encoding/json"

	"holdback.invalid/holdback.git/sdk/go/core"
)

// Object is a JSON object for the engine.
type Object = map[string]any

// Optional turns Go's zero value into null.
func Optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// input and step mirror the engine's types, which describe every field.
type input struct {
	Command any              `json:"command,omitempty"`
	Next    json.RawMessage  `json:"next,omitempty"`
	Answer  Object           `json:"answer,omitempty"`
	Rows    map[string][]Row `json:"rows"`
	Now     int64            `json:"now"`
	Host    Object           `json:"host"`
}

type step struct {
	Watch           string
	RetryStoreAfter millis `json:"retry_store_after"`
	Reads           []Read
	Writes          *Writes
	Notices         []notice
	Jobs            []job
	Reply           json.RawMessage
	Error           *core.Error
	Action          *action
	Span            *span
	Next            json.RawMessage
}

func (s step) replies() bool { return s.Reply != nil || s.Error != nil }

// notice has one of its fields set.
type notice struct {
	Record *core.AuditRecord
	Signal *struct {
		Topic string
		DueAt core.Time `json:"due_at"`
	}
	Remember *struct {
		Key   string
		Value *string
	}
	Connected *address
	Sent      *struct {
		ID        string
		SentToken string `json:"sent_token"`
	}
	Finished *struct{ ID string }
	Log      *struct{ Level, Message, Code string }
}

// action has one of its fields set.
type action struct {
	Credentials *credentialsWanted
	HTTP        *httpRequest
	Receive     *struct{ Timeout millis }
	Hmac        *struct{ Input string }
	Sign        *struct {
		Input   string
		Timeout millis
	}
	Sleep *struct {
		Until  core.Time
		AtMost millis `json:"at_most"`
	}
	Handler *Handler
	Recipe  *RecipeCall
	OnGate  *struct{ Command json.RawMessage } `json:"on_gate"`
}

// Read asks a store for rows. One of its sources is set.
type Read struct {
	ID   string
	SQL  *Statement
	Get  string
	Scan *struct {
		Start, End string
		Limit      int
	}
	Recall string
}

// Row is a row's values by column: text, integers and nil.
type Row = map[string]any

// Writes is one transaction, in the store's language.
type Writes struct {
	SQL   []Statement
	Batch json.RawMessage
}

// Marshal writes JSON without Go's escapes for HTML, which would count against the engine's limits.
func Marshal(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}
