// A host that stores the blob itself, here in a variable, and gives the supplier's answers by hand.
//
//	go run ./ownblob
package main

import (
	"fmt"
	"log"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
	"holdback.invalid/holdback.git/sdk/go/holdback"
)

func main() {
	key, err := holdback.GenerateKey(holdback.Ed25519)
	if err != nil {
		log.Fatal(err)
	}
	oversight, err := holdback.PublicKeys(key)
	if err != nil {
		log.Fatal(err)
	}

	var blob core.Gate
	save := func(step core.Step, err error) []core.Action {
		if err != nil {
			log.Fatal(err) // An error changes nothing.
		}
		blob = step.State // Save first, and only then act.
		fmt.Println(step.View.Task, step.View.Obligation, step.View.Held)
		return step.Actions
	}
	answer := func(action core.Action, result string) {
		body := `{"jsonrpc": "2.0", "id": 1, "result": ` + result + `}`
		save(blob.Reply(core.Outcome{Ticket: action.Ticket, Status: 200, Body: body}, time.Now()))
	}
	save(core.Open(core.Terms{
		Protocol: "a2a", Endpoint: "https://supplier.example/agent", Class: "procurement",
		Delegator: "https://buyer.example", Supplier: "https://supplier.example",
		Amount: 125000, Currency: "USD", Options: `{"oversight_keys": ` + oversight + `}`,
	}, time.Now()))
	send := save(blob.Submit(time.Now()))[0]
	answer(send, `{"task": {"id": "t-81", "status": {"state": "TASK_STATE_WORKING"}}}`)
	save(blob.Revoke("", time.Now()))
	cancel := save(blob.Advance(time.Now()))[0]
	answer(cancel, `{"id": "t-81", "status": {"state": "TASK_STATE_CANCELED"}}`)
	_, err = blob.Release(time.Now())
	fmt.Println(err) // Canceled is not undone, so the hold stays.
}
