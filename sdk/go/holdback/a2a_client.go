package holdback

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	legacy "github.com/a2aproject/a2a-go/a2a"
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2apb/v0/pbjson"

	"holdback.invalid/holdback.git/sdk/go/core"
)

const (
	protocolA2A   = "a2a"
	protocolA2A03 = "a2a-0.3"
)

// call is one request through the official client, which hides the status, the body and the
// challenge that the component judges by. So a call is also that client's RoundTripper.
type call struct {
	client a2aclient.Transport
	next   http.RoundTripper
	header http.Header
	// heard is the answer, or a stream's first event.
	heard *core.Outcome
}

func (g *Gate) newCall(to route, header http.Header) (*call, error) {
	c := &call{next: g.http.Transport, header: header}
	client := g.http
	client.Transport = c
	endpoint, err := url.Parse(to.Endpoint)
	if err != nil {
		return nil, err
	}
	switch {
	case to.Protocol == protocolA2A03 && to.isREST():
		c.client, err = a2av0.NewRESTTransport(a2av0.RESTTransportConfig{URL: to.Endpoint, Client: &client})
	case to.Protocol == protocolA2A03:
		c.client = a2av0.NewJSONRPCTransport(a2av0.JSONRPCTransportConfig{URL: to.Endpoint, Client: &client})
	case to.Protocol != protocolA2A:
		err = silence("this SDK does not speak " + to.Protocol)
	case to.isREST():
		c.client = a2aclient.NewRESTTransport(endpoint, &client)
	default:
		c.client = a2aclient.NewJSONRPCTransport(to.Endpoint, &client)
	}
	if to.Protocol == protocolA2A {
		header.Set(a2a.SvcParamVersion, string(a2a.Version))
	}
	return c, err
}

func (r route) isREST() bool { return r.Binding == string(a2a.TransportProtocolHTTPJSON) }

// RoundTrip reads the answer before the client does, and then lets the client read it too.
func (c *call) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	maps.Copy(request.Header, c.header)
	response, err := c.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	read := readMessage
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") && response.StatusCode == http.StatusOK {
		read = readFirstEvent
	}
	var consumed bytes.Buffer
	body, err := read(io.TeeReader(response.Body, &consumed))
	if err != nil {
		response.Body.Close()
		return nil, err
	}
	c.heard = new(answered(response, body))
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(&consumed, response.Body), response.Body}
	return response, nil
}

func (c *call) outcome(err error) core.Outcome {
	if c.heard != nil {
		return *c.heard
	}
	return noAnswer(err)
}

// readFirstEvent gives the data of the first server-sent event that has any.
func readFirstEvent(stream io.Reader) ([]byte, error) {
	limited := &io.LimitedReader{R: stream, N: maxMessageBytes}
	lines := bufio.NewReader(limited)
	var data [][]byte
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil && limited.N == 0 {
			return nil, errLongAnswer
		} else if err != nil {
			return nil, err
		}
		line = bytes.TrimRight(line, "\r\n")
		if value, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			data = append(data, bytes.TrimPrefix(value, []byte(" ")))
		} else if len(line) == 0 && data != nil {
			return bytes.Join(data, []byte("\n")), nil
		}
	}
}

func (g *Gate) getTask(ctx context.Context, from route, id string) (*a2a.Task, error) {
	asking, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	credentials, err := g.credentialsFor(asking, from)
	if err != nil {
		return nil, err
	}
	header, err := credentials.header(asking, credentials.control())
	if err != nil {
		return nil, err
	}
	call, err := g.newCall(from, header)
	if err != nil {
		return nil, err
	}
	task, err := call.client.GetTask(asking, nil, &a2a.GetTaskRequest{Tenant: from.Tenant, ID: a2a.TaskID(id)})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("could not read the task: %s", describe(call.outcome(err))), ctx.Err())
	}
	return task, nil
}

// describe says what went wrong without quoting the peer, which could echo a token.
func describe(outcome core.Outcome) string {
	if outcome.Status == 0 {
		return outcome.Body
	}
	return fmt.Sprintf("the supplier answered HTTP %d, with an error", outcome.Status)
}

// decode reads a stored result, which is in the peer's own spelling. No result gives nil.
func (r route) decode(result string) (a2a.Event, error) {
	if result == "" {
		return nil, nil
	}
	text := []byte(result)
	if r.Protocol == protocolA2A03 && r.isREST() {
		return pbjson.FromProtoStreamEvent(text)
	}
	var kinds struct{ Task, Message struct{ Kind string } }
	if err := json.Unmarshal(text, &kinds); err != nil {
		return nil, err
	}
	if kinds.Task.Kind == "" && kinds.Message.Kind == "" {
		var current a2a.StreamResponse
		err := json.Unmarshal(text, &current)
		return current.Event, err
	}
	var old struct {
		Task    *legacy.Task
		Message *legacy.Message
	}
	if err := json.Unmarshal(text, &old); err != nil {
		return nil, err
	}
	if old.Task != nil {
		return a2av0.ToV1Task(old.Task)
	}
	return a2av0.ToV1Message(old.Message)
}
