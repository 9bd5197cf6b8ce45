// The Go host of the step benchmark. It is built from the SDK's module.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
)

func main() {
	lines := bufio.NewScanner(os.Stdin)
	lines.Scan()
	var job struct {
		State core.Gate
		Now   int64
	}
	if err := json.Unmarshal(lines.Bytes(), &job); err != nil {
		log.Fatal(err)
	}
	fmt.Println("ready")
	for lines.Scan() {
		var count int
		if _, err := fmt.Sscanf(lines.Text(), "step %d", &count); err != nil {
			log.Fatal(err)
		}
		start := time.Now()
		for range count {
			job.Now += 10_000
			taken, err := job.State.Advance(time.UnixMilli(job.Now))
			if err != nil || taken.Actions[0].Kind != "poll" {
				log.Fatal("a wrong answer: ", taken, err)
			}
			job.State = taken.State
		}
		fmt.Println(time.Since(start).Seconds())
	}
}
