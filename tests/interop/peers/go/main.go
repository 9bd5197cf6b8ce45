// The Go peer. ../README.md describes it.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"

	"holdback.invalid/holdback.git/sdk/go/sqlstore"
)

var config struct {
	Role, Store string

	Key, ERP, URL, Protocol string
	FD                      uintptr
	Streaming               bool
	LeaseMS                 int64 `json:"lease_ms"`
	Callers                 map[string]string
	Scopes                  map[string][]string

	Worker      bool
	Oversight   string
	Credentials json.RawMessage
	Webhook     *struct{ URL, Secret string }
	Recipe      *recipe

	Reader        bool
	RequireBudget bool `json:"require_budget"`
}

func main() {
	ctx := context.Background()
	must(0, json.Unmarshal([]byte(os.Args[1]), &config))
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = 32
	store := must(sqlstore.Open(ctx, config.Store))
	if config.Role == "supplier" {
		supply(ctx, store)
	} else {
		buy(ctx, store)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func say(answer map[string]any) { fmt.Printf("%s\n", must(json.Marshal(answer))) }
