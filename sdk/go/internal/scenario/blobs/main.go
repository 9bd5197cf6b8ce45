// Command blobs prints "NAME INDEX BLOB" for each step of each scenario in a directory, so that
// hosts can be compared byte for byte. The opening state has the index 0.
package main

import (
	"fmt"
	"log"
	"os"

	"holdback.invalid/holdback.git/sdk/go/internal/scenario"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: blobs DIRECTORY")
	}
	scenarios, err := scenario.Load(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for _, each := range scenarios {
		steps, err := each.Run()
		if err != nil {
			log.Fatalf("%s: %v", each.Name, err)
		}
		for index, step := range steps {
			fmt.Println(each.Name, index, step.State)
		}
	}
}
