package examples_test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// example builds one, to be run in a directory of its own.
func example(t *testing.T, name string, args ...string) *exec.Cmd {
	directory := t.TempDir()
	program := filepath.Join(directory, name)
	if output, err := exec.Command("go", "build", "-o", program, "./"+name).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Stderr = directory, os.Stderr
	return command
}

func TestBuyerAndSupplier(t *testing.T) {
	supplier := example(t, "supplier")
	stdout, err := supplier.StdoutPipe()
	if err == nil {
		err = supplier.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer supplier.Wait()
	defer supplier.Process.Kill()
	lines := bufio.NewScanner(stdout)
	next := func() string { lines.Scan(); return lines.Text() }

	output, err := example(t, "buyer", next()).Output()
	if err != nil || string(output) != "held: 125000\ncompensated, released: 125000\n" {
		t.Fatalf("the buyer said %q: %v", output, err)
	}
	if first, second := next(), next(); first != "ordered 40 chairs" || second != "voided 40 chairs" {
		t.Errorf("the supplier said %q and %q", first, second)
	}
}

func TestOwnBlob(t *testing.T) {
	output, err := example(t, "ownblob").Output()
	if err != nil || !strings.Contains(string(output), "canceled revocation_pending_compensation 125000\ncompensation_unconfirmed: ") {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestMCP(t *testing.T) {
	output, err := example(t, "mcp").Output()
	if err != nil || string(output) != "ordered 40 chairs\nvoided 40 chairs\ncompensated\n" {
		t.Fatalf("%v\n%s", err, output)
	}
}
