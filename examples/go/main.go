// Sends one run with one tool call. The arguments are BROKER and PREFIX.
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	client, err := kgo.NewClient(kgo.SeedBrokers(os.Args[1]), kgo.RecordDeliveryTimeout(30*time.Second))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	topic, agent, run := os.Args[2]+".outcomes", "go-agent", rand.Text()
	for _, event := range []map[string]any{
		{"type": "tool_call", "tool": "refund", "ok": true, "args": map[string]any{"order": 4411}},
		{"type": "task_outcome", "success": true, "model_version": "atlas-2", "tokens": 8200},
	} {
		event["agent"], event["run_id"], event["time"] = agent, run, time.Now()
		event["id"] = rand.Text() // so that a retry counts once
		value, err := json.Marshal(event)
		if err != nil {
			log.Fatal(err)
		}
		// One topic and one key keep the agent's order. In an agent, use TryProduce, which does not wait.
		record := &kgo.Record{Topic: topic, Key: []byte(agent), Value: value}
		if err := client.ProduceSync(context.Background(), record).FirstErr(); err != nil {
			log.Fatal(err)
		}
	}
}
