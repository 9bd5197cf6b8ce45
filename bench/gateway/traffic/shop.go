package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
)

const tools = `{"tools":[` +
	`{"name":"place_order","description":"Orders an item.","inputSchema":{"type":"object"}},` +
	`{"name":"get_order","description":"Reads an order.","inputSchema":{"type":"object"}}]}`

func serveHTTP(address string) error {
	return http.ListenAndServe(address, http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		if in.Method != http.MethodPost {
			out.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		message, _ := io.ReadAll(in.Body)
		if response := answer(message); response != nil {
			out.Header().Set("Content-Type", "application/json")
			out.Write(response)
		} else {
			out.WriteHeader(http.StatusAccepted)
		}
	}))
}

func serveStdio() error {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		if response := answer(lines.Bytes()); response != nil {
			os.Stdout.Write(append(response, '\n'))
		}
	}
	return lines.Err()
}

// answer gives nil for anything but a request. The shop keeps no books.
func answer(message []byte) []byte {
	var request struct {
		ID     json.RawMessage
		Method string
		Params struct{ Arguments struct{ Item string } }
	}
	if json.Unmarshal(message, &request) != nil || request.ID == nil {
		return nil
	}
	var outcome string
	switch request.Method {
	case "initialize":
		outcome = `"result":{"protocolVersion":"` + revision +
			`","capabilities":{"tools":{}},"serverInfo":{"name":"shop","version":"1"}}`
	case "ping":
		outcome = `"result":{}`
	case "tools/list":
		outcome = `"result":` + tools
	case "tools/call":
		content, _ := json.Marshal(orderOf(request.Params.Arguments.Item))
		text, _ := json.Marshal(string(content))
		outcome = fmt.Sprintf(`"result":{"content":[{"type":"text","text":%s}],"structuredContent":%s}`, text, content)
	default:
		outcome = `"error":{"code":-32601,"message":"Method not found"}`
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%s}`, request.ID, outcome)
}
