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
	"security:Judge", "security:outcome", "security:Withhold", "security:show", "security:Hides",
	"internal/engine/interp:noteRouting", "internal/engine/interp:markWaysToAgents", "activities:ownTurns", "activities:showEnding",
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
	"noteRouting: never control == (security.Label{})":               "it only saves keeping a label that raises nothing",
	"noteRouting: never i >= 0":                                      "it only keeps the list short: labels of one integrity and level are hidden or joined together",
	"noteRouting: never l.Integrity() == control.Integrity() && l.Confidentiality() == control.Confidentiality()": "it only keeps the list short",
	"Judge: always s.named":               "with no readers named, a call in which nothing is foreign is public, and so above no cap",
	"shown: join without c.label()":       "a check's reason has the label of its call already",
	"stepPermits: always c.AwaitsPermits": "it only saves waking calls that have nothing to do",
	"excerpt: text without shown.Taint()": "only the text of the part is read; the context rose when the value was shown",
	"detail: always o.Reason != \"\"":     "no row has the empty name, so the detail is still null, and its label is the outcome's",
	"detail: newvalue without o.Label":    "both callers join the outcome's label themselves",
	"quietInputs: join without shown #2":  "the value, or the error in its place, has just been raised by it",
	"repeats: never fork == nil":          "the row is missing only after a fault, which then stands for the result, also if a panic follows",
}

// suites need no server, and are in order of cost.
var suites = []suite{
	{dir: "security", skip: "AllocatesNothing", patience: 10 * time.Second},
	{dir: "internal/engine/permit", patience: 10 * time.Second},
	{dir: "tests/proof", skip: "^Test(Random|AgentDojo)", patience: 10 * time.Second},
	{dir: "tests/flow", skip: "^TestMemoryReplays", patience: 10 * time.Second},
	{dir: "tests/threads", skip: "^Test(RequestsDoNotGrow|LaterRequests|LostResults|AHostile)", patience: 10 * time.Second},
	{dir: "graph/a2atool", skip: "^Example", patience: 10 * time.Second},
	{dir: "tests/proof", only: "TestRandomPermits", patience: 5 * time.Minute},
	{dir: "tests/proof", only: "TestRandomGraphs", patience: 5 * time.Minute},
}
