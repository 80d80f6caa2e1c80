//go:build linux

package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/bawab/bawab/bench/rig"
)

// A workload is one table of the report.
type workload struct {
	name, title string
	traffic     rig.Traffic
	// events ends a turn early, where webhooks are taken far faster than they can be delivered.
	events int
	// atLeast overrides a shorter -time.
	atLeast time.Duration
	// stores are those that bawab runs with; the default is an empty embedded one.
	stores []storage
	peers  []string
	// env is added to bawab's settings.
	env                     []string
	appDelay                time.Duration
	appTLS, listenTLS, idle bool
}

// A storage is a kind of store, and what it holds at the start of a turn.
type storage struct {
	label string
	keys  int
	// nodes is how many gateways share a PostgreSQL; with none, the store is embedded.
	nodes int
}

func workloads() []workload {
	fastify := []string{"fastify"}
	fullAndEmpty := []storage{{label: ", 10M keys", keys: 10_000_000}, {label: ", empty"}}
	return []workload{
		{name: "single", title: "Single messages", peers: []string{"fastify", "bullmq", "webhook"}},
		{name: "batch10", title: "Batches of 10", traffic: rig.Traffic{Batch: 10}, events: 128_000, peers: fastify},
		{name: "batch100", title: "Batches of 100", traffic: rig.Traffic{Batch: 100}, events: 128_000, peers: fastify},
		{name: "batch1000", title: "Batches of 1000", traffic: rig.Traffic{Batch: 1000}, events: 128_000, peers: fastify},
		{name: "mix", title: "Three statuses to one message", traffic: rig.Traffic{Statuses: true}, peers: fastify},
		{name: "steady", title: "A steady 3,300 a second", traffic: rig.Traffic{Rate: 3300}, peers: fastify},
		{name: "keys", title: "10 million remembered keys", stores: fullAndEmpty},
		// The first sweep of keys comes a minute after the start.
		{name: "expiry", title: "10 million keys, while keys and events expire", stores: fullAndEmpty,
			atLeast: 75 * time.Second, env: []string{"BAWAB_RETENTION=10s"}},
		{name: "slowapp", title: "An app that takes 50 ms (64 at a time allow 1,280/s)", appDelay: 50 * time.Millisecond, events: 4096, peers: fastify},
		{name: "slowtls", title: "The same app over HTTPS, behind a TLS listener", appDelay: 50 * time.Millisecond, events: 4096,
			appTLS: true, listenTLS: true, peers: fastify},
		{name: "https", title: "An HTTPS destination", appTLS: true, peers: fastify},
		{name: "tls", title: "A TLS listener", listenTLS: true, peers: fastify},
		{name: "forged", title: "Forged requests", traffic: rig.Traffic{Forged: true}, peers: fastify},
		{name: "idle", title: "Idle", idle: true, peers: fastify},
		{name: "postgres", title: "Single messages on PostgreSQL", peers: []string{"bullmq"}, stores: []storage{
			{label: ", 1 node", nodes: 1}, {label: ", 2 nodes", nodes: 2}, {label: ", 3 nodes", nodes: 3},
			{label: ", 1 node, 5M keys", nodes: 1, keys: 5_000_000},
		}},
	}
}

func workloadNames() (names []string) {
	for _, w := range workloads() {
		names = append(names, w.name)
	}
	return names
}

// chooseWorkloads returns those that are named, or else all that are quick.
func chooseWorkloads(names []string) ([]workload, error) {
	for _, name := range names {
		if !slices.Contains(workloadNames(), name) {
			return nil, fmt.Errorf("no workload is named %q; there are %v", name, workloadNames())
		}
	}
	return slices.DeleteFunc(workloads(), func(w workload) bool {
		if len(names) == 0 {
			return w.atLeast > 0
		}
		return !slices.Contains(names, w.name)
	}), nil
}
