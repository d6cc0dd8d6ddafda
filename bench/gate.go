package main

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/weir/weir/security"
)

func gate(context.Context, *lab) ([]row, error) {
	private := security.NewLabel(security.Trusted, security.Private)
	policy := security.Policy{Cap: security.Private, UntrustedArguments: []string{"body"}}
	call := security.Call{Context: private, Arguments: []security.Argument{
		{Name: "to", Label: private, Bound: true},
		{Name: "subject"},
		{Name: "body", Label: security.NewLabel(security.Untrusted, security.Public)},
	}}
	var err error
	judge := func() {
		if security.Judge(policy, call).Outcome != security.Allowed {
			err = errors.New("the call was not allowed")
		}
	}
	n, start := size(10_000_000, 10_000), time.Now()
	for range n {
		judge()
	}
	each, allocations := float64(time.Since(start))/float64(n), testing.AllocsPerRun(10_000, judge)
	const name = "A gate decision that allows"
	return []row{
		{measure: name, unit: "ns", weir: each},
		{measure: name, unit: "allocations", weir: allocations},
	}, err
}
