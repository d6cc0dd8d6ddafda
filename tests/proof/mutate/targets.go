package main

import "time"

// packages are those that compute or enforce labels. Every label that they pass to one of labelArgument is mutated.
var packages = []string{"security", "internal/engine/spec", "internal/engine/wire", "internal/engine/interp", "internal/engine/permit", "activities"}

// labelArgument gives, for each function that puts a label on something or
// judges one, the argument that holds the label.
var labelArgument = map[string]int{
	"Join": 0, "Raise": 0, "raise": 0, "Mark": 1, "mark": 1, "Claim": 0, "Source": 0, "Cleared": 1,
	"NewValue": 1, "Text": 1, "Array": 1, "Object": 1, "Absent": 0, "detailed": 2,
}

// guards are the places in those packages where every condition is mutated. Each is
// a file, or a package and the name of a function. One that matches nothing is an error.
var guards = []string{
	"security:Judge", "security:outcome", "security:Withhold", "security:show",
	"internal/engine/interp:judge", "internal/engine/interp:covers", "internal/engine/interp:Decide",
	"internal/engine/interp:setApprovers", "internal/engine/interp:takeSigned",
	"internal/engine/interp:stepApproval", "internal/engine/spec:Covers", "internal/engine/wire:Refuses",
	"internal/engine/interp:decision", "activities:repeats",
	"activities:lookup", "activities:verify", "activities:unchanged",
	"security/readers.go", "security:add", "internal/engine/permit/permit.go", "internal/engine/permit/fit.go",
	"internal/engine/interp/permits.go", "internal/engine/interp/tally.go", "internal/engine/interp/outcome.go",
	"activities/permits.go", "activities/readers.go", "activities/check.go", "activities/outcome.go",
}

// equivalent gives the reason why no test can tell a mutant from the real code. These are not run.
var equivalent = map[string]string{
	"check: join without (spec.Approvers{})":                         "it is the zero value already",
	"covers: always isLow":                                           "a rule's bounds are of one kind, so what compares with one compares with the other",
	"covers: always isHigh":                                          "a rule's bounds are of one kind, so what compares with one compares with the other",
	"covers: never json.Unmarshal(value, &items) != nil":             "a list that does not parse leaves no items, which is refused next",
	"fitPermits: never json.Unmarshal(args, &call.Arguments) != nil": "the arguments have just been encoded as an object",
	"keyOf: always w.cache.get(owner, keyRow) == nil":                "it only saves a write, which would leave the stored key as it is",
}

// suites need no server, and are in order of cost.
var suites = []suite{
	{dir: "security", skip: "AllocatesNothing", patience: 10 * time.Second},
	{dir: "internal/engine/permit", patience: 10 * time.Second},
	{dir: "tests/proof", skip: "^Test(Random|AgentDojo)", patience: 10 * time.Second},
	{dir: "tests/flow", skip: "^TestMemoryReplays", patience: 10 * time.Second},
	{dir: "graph/a2atool", skip: "^Example", patience: 10 * time.Second},
	{dir: "tests/proof", only: "TestRandomPermits", patience: 5 * time.Minute},
	{dir: "tests/proof", only: "TestRandomGraphs", patience: 5 * time.Minute},
}
