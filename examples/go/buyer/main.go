// A buyer that orders chairs, changes its mind, and gets its money back against a signed receipt.
//
//	go run ./buyer SUPPLIER-URL
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"holdback.invalid/holdback.git/sdk/go/holdback"
	"holdback.invalid/holdback.git/sdk/go/sqlstore"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: buyer SUPPLIER-URL")
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	store := must(sqlstore.Open(ctx, "holds.db")) // or a postgresql:// URL
	gate := must(holdback.NewGate(ctx, store, holdback.GateConfig{Delegator: "https://buyer.example"}))
	check(gate.SetBudget(ctx, "q4", "50000.00 USD"))
	acme := must(gate.Connect(ctx, os.Args[1], holdback.SupplierConfig{
		Credentials: holdback.Credentials{Token: holdback.StaticToken("example-token")},
	}))
	go gate.Run(ctx) // It also resumes whatever a crash left open.

	order := must(acme.Delegate(ctx, holdback.Text("40 chairs"), holdback.Terms{
		Skill: "procure", Key: "req-812", Hold: "1250.00 USD", Budget: "q4",
	}))
	fmt.Println("held:", must(gate.Budget(ctx, "q4")).Held)

	check(order.Revoke(ctx, "plans changed")) // The hold stays until the receipt.
	view := must(order.Settled(ctx))          // A timeout is an error, and releases nothing.
	fmt.Println(view.Reason+", released:", view.Released)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
