// Package holdback keeps a budget hold until signed evidence says that delegated work was undone.
//
// A buyer makes a [Gate], connects to a [Supplier] and gets a [Delegation] for each piece of work.
// A supplier makes a [Ledger], declares each [Effect] with its undo, and serves its agent through
// [Ledger.NewHandler]. Both keep their state in a [Store], and both have a worker: [Gate.Run] and
// [Ledger.Run].
//
// Every decision is made by the component in package core. This package loads, calls, saves and
// performs I/O. All of its types are safe for concurrent use.
package holdback

// ExtensionURI names the A2A extension that carries delegation ids and receipts.
const ExtensionURI = "urn:holdback:compensation:v1"
