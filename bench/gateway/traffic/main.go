// The two ends of the gateway's benchmarks, light enough not to be what is measured.
//
//	traffic shop ADDRESS   an MCP server over HTTP
//	traffic shop           the same on standard input and output
//	traffic agents         MCP clients that time themselves: see bench.measure.Remote
package main

import (
	"log"
	"os"
	"runtime"
	"runtime/debug"
)

const revision = "2025-11-25"

// order is what both tools answer with.
type order struct {
	ID     string `json:"id"`
	Item   string `json:"item"`
	Status string `json:"status"`
	Total  string `json:"total"`
}

func orderOf(item string) order {
	return order{ID: "ord-" + item, Item: item, Status: "placed", Total: "12.50"}
}

func main() {
	// The other cores are left to the contender.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(800)
	switch arguments := os.Args[1:]; {
	case len(arguments) == 2 && arguments[0] == "shop":
		check(serveHTTP(arguments[1]))
	case len(arguments) == 1 && arguments[0] == "shop":
		check(serveStdio())
	case len(arguments) == 1 && arguments[0] == "agents":
		check(runAgents())
	default:
		log.Fatal("usage: traffic shop [ADDRESS] | traffic agents")
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
