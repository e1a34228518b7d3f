// Reads a history of admin calls from standard input, as a JSON array, and checks with Porcupine
// that it is linearizable. Prints the verdict, and exits with 0 only if it is.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"math"
	"os"
	"time"

	"github.com/anishathalye/porcupine"
)

// A topic is modelled as the value of one of its configs, which is never `absent`.
const absent = 0

type call struct {
	Topic   string
	Action  string // create, set, delete or read
	Value   int64  // What was written or read.
	Outcome string // ok, refused (it exists, or it does not) or unknown
	Start   int64
	End     int64
}

func step(state, input, _ interface{}) (bool, interface{}) {
	value, c := state.(int64), input.(call)
	possible := (value == absent) == (c.Action == "create")
	if !possible {
		return c.Outcome != "ok", value
	}
	if c.Outcome == "refused" {
		return false, value
	}
	switch c.Action {
	case "read":
		return c.Outcome == "unknown" || c.Value == value, value
	case "delete":
		return true, int64(absent)
	default:
		return true, c.Value
	}
}

func main() {
	var calls []call
	if err := json.NewDecoder(os.Stdin).Decode(&calls); err != nil {
		log.Fatal(err)
	}
	topics := map[string][]porcupine.Operation{}
	for _, c := range calls {
		// A call with no answer may take effect at any later time. Last of all stands for never.
		if c.Outcome == "unknown" {
			c.End = math.MaxInt64
		}
		topics[c.Topic] = append(topics[c.Topic], porcupine.Operation{Input: c, Call: c.Start, Return: c.End})
	}
	model := porcupine.Model{Init: func() interface{} { return int64(absent) }, Step: step}
	for topic, history := range topics {
		if verdict := porcupine.CheckOperationsTimeout(model, history, 3*time.Minute); verdict != porcupine.Ok {
			fmt.Printf("%s: the calls on topic %s\n", verdict, topic)
			os.Exit(1)
		}
	}
	fmt.Printf("Ok: %d calls are linearizable\n", len(calls))
}
