package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// A crowd is so many agents, each of which calls a tool again as soon as it has its answer.
type crowd struct {
	URL     string
	Tool    string
	Clients int
	agents  []*agent
}

// An agent is one MCP session, with one request in flight.
type agent struct {
	url        *url.URL
	session    string
	connection net.Conn
	responses  *bufio.Reader
}

// Each call has a number of its own, so that none repeats another.
var calls atomic.Int64

func runAgents() error {
	input := bufio.NewReader(os.Stdin)
	job, err := input.ReadBytes('\n')
	if err != nil {
		return err
	}
	var crowds map[string]*crowd
	if err := json.Unmarshal(job, &crowds); err != nil {
		return err
	}
	fmt.Println("ready")
	for {
		var name string
		var count int64
		if _, err := fmt.Fscanln(input, &name, &count); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		fmt.Println(crowds[name].run(count).Seconds())
	}
}

// run connects afresh, untimed, since servers drop a connection that idles while the others run.
func (c *crowd) run(count int64) time.Duration {
	address, err := url.Parse(c.URL)
	check(err)
	for len(c.agents) < c.Clients {
		newcomer := &agent{url: address}
		check(newcomer.initialize())
		c.agents = append(c.agents, newcomer)
	}
	for _, it := range c.agents {
		check(it.connect())
		defer it.connection.Close()
	}
	var running sync.WaitGroup
	var begun atomic.Int64
	start := time.Now()
	for _, it := range c.agents {
		running.Add(1)
		go func() {
			defer running.Done()
			for begun.Add(1) <= count {
				check(it.call(c.Tool))
			}
		}()
	}
	running.Wait()
	return time.Since(start)
}

func (a *agent) connect() (err error) {
	a.connection, err = net.Dial("tcp", a.url.Host)
	a.responses = bufio.NewReader(a.connection)
	return err
}

func (a *agent) initialize() error {
	if err := a.connect(); err != nil {
		return err
	}
	defer a.connection.Close()
	_, err := a.post(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` +
		revision + `","capabilities":{},"clientInfo":{"name":"agent","version":"1"}}}`)
	if err == nil {
		_, err = a.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	return err
}

func (a *agent) call(tool string) error {
	number := calls.Add(1)
	item := fmt.Sprintf("chair-%d", number)
	message, err := a.post(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call",`+
		`"params":{"name":%q,"arguments":{"item":%q,"total":"12.50"}}}`, number, tool, item))
	if err != nil {
		return err
	}
	var response struct {
		ID     int64
		Result struct {
			IsError           bool
			StructuredContent order
		}
	}
	err = json.Unmarshal(message, &response)
	if result := response.Result; err != nil || response.ID != number || result.IsError ||
		result.StructuredContent != orderOf(item) {
		return fmt.Errorf("%s gave a wrong answer to call %d: %s", a.url, number, message)
	}
	return nil
}

// post gives the response's message, which on an event stream is the last one.
func (a *agent) post(message string) ([]byte, error) {
	_, err := fmt.Fprintf(a.connection, "POST %s HTTP/1.1\r\nHost: %s\r\n%s"+
		"Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\n"+
		"MCP-Protocol-Version: %s\r\nContent-Length: %d\r\n\r\n%s",
		a.url.Path, a.url.Host, a.session, revision, len(message), message)
	if err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(a.responses, nil)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", a.url, err)
	}
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("%s answered %s (%v): %s", a.url, response.Status, err, body)
	}
	if id := response.Header.Get("Mcp-Session-Id"); id != "" {
		a.session = "Mcp-Session-Id: " + id + "\r\n"
	}
	if at := bytes.LastIndex(body, []byte("data:")); at >= 0 {
		body, _, _ = bytes.Cut(body[at+len("data:"):], []byte("\n"))
	}
	return body, nil
}
